memref.global "private" constant @table : memref<3x4xi32> = dense<[[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]>

func.func @control() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %zeros = arith.constant dense<0> : vector<3xindex>
  %sums = affine.for %i = 0 to 10 iter_args(%sum = %zeros) -> vector<3xindex> {
    %each = vector.broadcast %i : index to vector<3xindex>
    %next = arith.addi %sum, %each : vector<3xindex>
    affine.yield %next : vector<3xindex>
  }
  vector.print %sums : vector<3xindex>

  %low = arith.constant -7 : i8
  %high = arith.constant 2 : i8
  %total = scf.for %i = %low to %high step %high iter_args(%sum = %high) -> i8 : i8 {
    %next = arith.addi %sum, %i : i8
    %at = arith.index_cast %i : i8 to index
    %kept = affine.if affine_set<()[s0] : (-s0 >= 0)>()[%c1] -> i8 {
      affine.yield %sum : i8
    } else {
      affine.yield %next : i8
    }
    %is_negative = arith.cmpi slt, %at, %c0 : index
    %chosen = arith.select %is_negative, %kept, %sum : i8
    scf.yield %chosen : i8
  }
  vector.print %total : i8

  %table = memref.get_global @table : memref<3x4xi32>
  %copy = memref.alloc() : memref<3x4xi32>
  memref.copy %table, %copy : memref<3x4xi32> to memref<3x4xi32>
  %corner = memref.subview %copy[1, 0] [2, 2] [1, 1] : memref<3x4xi32> to memref<2x2xi32, strided<[4, 1], offset: 4>>
  %pad = arith.constant -1 : i32
  %block = vector.transfer_read %corner[%c0, %c0], %pad : memref<2x2xi32, strided<[4, 1], offset: 4>>, vector<2x2xi32>
  vector.print %block : vector<2x2xi32>

  scf.parallel (%i, %j) = (%c0, %c0) to (%c3, %c4) step (%c1, %c1) {
    %old = memref.load %copy[%i, %j] : memref<3x4xi32>
    %new = arith.addi %old, %pad : i32
    memref.store %new, %copy[%i, %j] : memref<3x4xi32>
  }
  %flat = memref.reinterpret_cast %corner to offset: [2], sizes: [3], strides: [4]
    : memref<2x2xi32, strided<[4, 1], offset: 4>> to memref<3xi32, strided<[4], offset: 2>>
  %last = affine.load %flat[2] : memref<3xi32, strided<[4], offset: 2>>
  vector.print %last : i32
  memref.dealloc %copy : memref<3x4xi32>

  %cells = memref.alloca() : memref<2xvector<3xindex>>
  affine.store %sums, %cells[1] : memref<2xvector<3xindex>>
  %cell = memref.load %cells[%c1] : memref<2xvector<3xindex>>
  vector.print %cell : vector<3xindex>

  %large = arith.constant 999999.5 : f64
  %small = arith.constant 0.000123456789 : f32
  vector.print %large : f64 punctuation <comma>
  vector.print %small : f32
  return
}
