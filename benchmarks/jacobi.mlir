// Two sweeps of a five-point stencil in each step, from A to B and back.
func.func @jacobi(%A: memref<?x?xf64>, %B: memref<?x?xf64>, %steps: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %fifth = arith.constant 0.2 : f64
  %n = memref.dim %A, %c0 : memref<?x?xf64>
  %m = memref.dim %A, %c1 : memref<?x?xf64>
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to affine_map<()[n] -> (n - 1)>()[%n] {
      affine.for %j = 1 to affine_map<()[m] -> (m - 1)>()[%m] {
        %centre = affine.load %A[%i, %j] : memref<?x?xf64>
        %west = affine.load %A[%i, %j - 1] : memref<?x?xf64>
        %east = affine.load %A[%i, %j + 1] : memref<?x?xf64>
        %south = affine.load %A[%i + 1, %j] : memref<?x?xf64>
        %north = affine.load %A[%i - 1, %j] : memref<?x?xf64>
        %0 = arith.addf %centre, %west : f64
        %1 = arith.addf %0, %east : f64
        %2 = arith.addf %1, %south : f64
        %3 = arith.addf %2, %north : f64
        %new = arith.mulf %fifth, %3 : f64
        affine.store %new, %B[%i, %j] : memref<?x?xf64>
      }
    }
    affine.for %i = 1 to affine_map<()[n] -> (n - 1)>()[%n] {
      affine.for %j = 1 to affine_map<()[m] -> (m - 1)>()[%m] {
        %centre = affine.load %B[%i, %j] : memref<?x?xf64>
        %west = affine.load %B[%i, %j - 1] : memref<?x?xf64>
        %east = affine.load %B[%i, %j + 1] : memref<?x?xf64>
        %south = affine.load %B[%i + 1, %j] : memref<?x?xf64>
        %north = affine.load %B[%i - 1, %j] : memref<?x?xf64>
        %0 = arith.addf %centre, %west : f64
        %1 = arith.addf %0, %east : f64
        %2 = arith.addf %1, %south : f64
        %3 = arith.addf %2, %north : f64
        %new = arith.mulf %fifth, %3 : f64
        affine.store %new, %A[%i, %j] : memref<?x?xf64>
      }
    }
  }
  return
}
