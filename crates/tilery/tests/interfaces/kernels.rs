//! Kernels from source text, on arrays of every kind.

use num_complex::Complex;
use tilery::ndarray::{Array1, Array2, ArrayD, ShapeBuilder, array, s};
use tilery::{Argument, Error, Kernel, RunError, Signal};

fn kernel(source: &str) -> Kernel {
    Kernel::from_source(&format!("import numpy as np\n{source}"), "f").unwrap()
}

#[test]
fn views_of_any_strides_are_written_in_place() {
    let add = kernel("def f(a, b): a += b");
    let mut a = Array2::<f64>::zeros((4, 6).f());
    let row = array![1.0, 2.0, 3.0];
    add.call((a.slice_mut(s![1..3, ..;-2]), row.broadcast((2, 3)).unwrap())).unwrap();
    assert_eq!(a.row(1), array![0.0, 3.0, 0.0, 2.0, 0.0, 1.0]);
    assert_eq!(a.sum(), 12.0);
}

#[test]
fn new_sizes_and_numbers_do_not_recompile() {
    let scale = kernel("def f(u, k):\n    u[1:] *= k");
    for length in [5, 64, 1000] {
        let mut u = vec![1.0f32; length];
        scale.call((&mut u[..], length as f64)).unwrap();
        assert_eq!((u[0], u[length - 1]), (1.0, length as f32));
    }
    assert_eq!(scale.variant_count(), 1);
}

#[test]
fn mistakes_are_errors_that_write_nothing() {
    let copy = kernel("def f(a, b):\n    a[0] = 9\n    a[:] = b");
    let (mut a, b) = (Array1::<i32>::zeros(3), Array1::<i32>::ones(4));
    assert_eq!(copy.call((&mut a, &b)).unwrap_err().exception(), Some("ValueError"));
    assert_eq!(copy.call((&mut a,)).unwrap_err().exception(), Some("TypeError"));
    assert_eq!(copy.call((a.slice_mut(s![..0]), 1)).unwrap_err().exception(), Some("IndexError"));
    assert_eq!(copy.call((&a, 1)).unwrap_err().exception(), Some("ValueError"));
    assert_eq!(a, array![0, 0, 0]);
    assert!(copy.threads(0).unwrap_err().to_string().contains("threads must be from 1"));
}

#[test]
fn results_are_checked_as_they_are_taken() {
    let split = kernel("def f(u, k=2): return u[::-k], u.T, None, 'ok'");
    let u = array![[1u8, 2], [3, 4], [5, 6]];
    let output = split.call((&u,)).unwrap();
    let all: (Array2<u8>, ArrayD<u8>, Option<f64>, String) = output.get().unwrap();
    assert_eq!(all, (array![[5, 6], [1, 2]], u.t().into_dyn().to_owned(), None, "ok".into()));
    let wrong = output.get::<(Array1<u8>, ArrayD<u8>, Option<f64>, String)>().unwrap_err();
    assert!(wrong.to_string().ends_with("shape [2, 2], not an array of u8 with 1 axes"), "{wrong}");
    assert!(output.get::<f64>().unwrap_err().to_string().contains("returned 4 values"));
}

#[test]
fn numbers_are_weak_unless_they_are_typed() {
    let times = kernel("def f(u, *, k): return u * k");
    let u = array![1.5f32];
    let call = |k| times.call((&u, Argument::named("k", k))).unwrap();
    assert_eq!(call(Argument::from(2.0)).get::<Array1<f32>>().unwrap(), array![3.0]);
    assert_eq!(call(Argument::typed(2.0)).get::<Array1<f64>>().unwrap(), array![3.0]);
    let turned: Array1<Complex<f32>> = call(Complex::new(0.0, 2.0).into()).get().unwrap();
    assert_eq!(turned[0], Complex::new(0.0, 3.0));
}

#[test]
fn threads_share_a_kernel_and_its_globals() {
    let count = kernel("CALLS = np.zeros(1)\ndef f():\n    CALLS[0] += 1\n    return CALLS");
    let first = count.call(()).unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..100).for_each(|_| drop(count.call(()).unwrap())));
        }
    });
    assert_eq!(first.get::<Array1<f64>>().unwrap(), array![1.0]);
    assert_eq!(count.call(()).unwrap().get::<Array1<f64>>().unwrap(), array![402.0]);
}

#[test]
fn a_change_to_a_global_object_lasts() {
    let next =
        kernel("STATE = {'t': 0.0}\ndef f(dt):\n    STATE['t'] += dt\n    return STATE['t']");
    assert_eq!([1.0, 2.0].map(|dt| next.call((dt,)).unwrap().get::<f64>().unwrap()), [1.0, 3.0]);
    let count = kernel("N = 0.0\ndef f(step):\n    global N\n    if step: N += 1\n    return N");
    let counts =
        [false, true, true, false].map(|x| count.call((x,)).unwrap().get::<f64>().unwrap());
    assert_eq!(counts, [0.0, 1.0, 2.0, 2.0]);
    let keep = kernel("KEPT = [None]\ndef f(u): KEPT[0] = u");
    assert!(
        keep.call((&array![1.0],)).unwrap_err().to_string().contains("cannot keep an argument")
    );
}

#[test]
fn a_table_of_offsets_may_change() {
    let roll = kernel("def f(u, by): return np.roll(u, by[0])");
    for (by, expected) in [(1, array![3, 1, 2]), (2, array![2, 3, 1]), (1, array![3, 1, 2])] {
        let rolled: Array1<i32> =
            roll.call((&array![1, 2, 3], &array![by])).unwrap().get().unwrap();
        assert_eq!(rolled, expected);
    }
}

#[test]
fn a_listener_can_stop_a_run() {
    let endless = kernel("def f(u, n):\n    for _ in range(n):\n        u += 1");
    let mut u = Array1::<f64>::zeros(5000);
    let stop = |signal: Signal| matches!(signal, Signal::Poll(_));
    let error = endless.call_with((&mut u, 1i64 << 38), stop).unwrap_err();
    assert!(matches!(error, Error::Run(RunError::Interrupted)), "{error}");
    assert!(u[0] > 0.0 && u.iter().all(|&x| x == u[0]));
}
