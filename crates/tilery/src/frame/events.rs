//! Turns the events of a run into printed text and exceptions.

use tilery_front::{Effect, Signature};
use tilery_program::{DType, Scalar};
use tilery_runtime::{Listener, Signal};

use crate::Error;

pub(crate) struct Events<'a> {
    signature: &'a Signature,
    raised: Option<Error>,
}

impl<'a> Events<'a> {
    pub fn new(signature: &'a Signature) -> Self {
        Self { signature, raised: None }
    }

    /// Passes on what a kernel signals, and says whether it should stop.
    pub fn relay(&mut self, signal: Signal, listener: Listener) -> bool {
        let Signal::Event { id, operands } = signal else { return listener(signal) };
        let mut operands = operands.iter();
        let mut next = || operands.next().expect("an operand for each part of each number");
        let scalar = |dtype: DType| {
            let wide = match dtype.kind() {
                'c' => Scalar::complex(next().float.into(), next().float.into()),
                'f' => next().float.into(),
                _ => next().integer.into(),
            };
            wide.cast(dtype)
        };
        let dtypes = self.signature.reports[id as usize].dtypes();
        self.handle(id, &Vec::from_iter(dtypes.map(scalar)), listener)
    }

    pub fn handle(&mut self, id: u32, values: &[Scalar], listener: Listener) -> bool {
        let report = &self.signature.reports[id as usize];
        let message = report.text(values);
        match report.effect() {
            &Effect::Print { flush } => listener(Signal::Print { text: &message, flush }),
            Effect::Raise(error) => {
                self.raised =
                    Some(Box::new(tilery_front::Error { message, ..error.clone() }).into());
                true
            }
        }
    }

    /// The exception that ended the run, if one did.
    pub fn finish(self) -> Result<(), Error> {
        self.raised.map_or(Ok(()), Err)
    }
}
