#row = affine_map<(i)[n] -> (i * 2 + n)>
#inside = affine_set<(i)[n] : (n - i - 1 >= 0, i mod 2 == 0)>
#product = {
  indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
!row = vector<4xf32>

memref.global "private" constant @table : memref<2x2xf32> = dense<[[1.0, 0.333333343], [-2.5e-9, 0x7F800000]]> {alignment = 16}
memref.global @scratch : memref<4xi8> = uninitialized
func.func private @outside(memref<*xf32> {llvm.noalias}) -> (i1, f16) attributes {llvm.emit_c_interface}

func.func @scalars(%x: f32, %i: i32, %n: index) -> i32 {
  %0 = arith.minnumf %x, %x fastmath<nnan,ninf> : f32
  %1 = arith.maxnumf %0, %x {note = "tab\09", list = [1, 2.0, @scalars, {unit}], lanes = array<i8: 1, -1>} : f32
  %2 = arith.ceildivsi %i, %i : i32
  %3 = arith.ceildivui %2, %i : i32
  %4 = arith.index_castui %n : index to i32
  %5 = arith.fptoui %1 : f32 to i8
  %6 = arith.bitcast %x : f32 to i32
  %7 = math.rsqrt %x : f32
  %8 = math.round %7 : f32
  %9 = arith.addi %6, %4 overflow<nsw, nuw> : i32
  %10 = arith.divsi %9, %3 exact : i32
  %11 = arith.truncf %8 : f32 to bf16
  "other.use"(%11) {flag} : (bf16) -> ()
  return %10 : i32
}
func.func @constants() {
  %0 = arith.constant 0.1 : f16
  %1 = arith.constant 255 : i8
  %2 = arith.constant dense<[[1, 0], [0, 1]]> : vector<2x2xi1>
  %3 = arith.constant dense<"0x0000803F00000040"> : vector<2xf32>
  %4 = arith.constant 123456789.0 : f64
  %5 = ub.poison : vector<2xi4>
  return
}
func.func @nest(%m: memref<?x8xf32>, %n: index, %x: f32) -> f32 {
  %sum = affine.for %i = 0 to %n step 2 iter_args(%partial = %x) -> f32 {
    affine.for %j = max affine_map<(d) -> (d, 1)>(%i) to #row(%i)[%n] {
      affine.if #inside(%j)[%n] {
        affine.store %x, %m[%i + 1, %j floordiv 2] : memref<?x8xf32>
      } else {
        %v = affine.vector_load %m[%i, symbol(%n)] : memref<?x8xf32>, !row
        affine.vector_store %v, %m[%j, 0] : memref<?x8xf32>, !row
      }
    }
    %cell = affine.load %m[%i, 3] : memref<?x8xf32>
    affine.yield %cell : f32
  }
  return %sum : f32
}
func.func @views(%m: memref<4x8xf32>, %n: index) {
  %0 = memref.get_global @table : memref<2x2xf32>
  %1 = memref.alloca(%n) : memref<?x2xf32>
  memref.copy %0, %1 : memref<2x2xf32> to memref<?x2xf32>
  %2 = memref.subview %m[1, 2] [1, 3] [1, 2] : memref<4x8xf32> to memref<3xf32, strided<[2], offset: 10>>
  %3 = memref.reinterpret_cast %m to offset: [%n], sizes: [2], strides: [3] : memref<4x8xf32> to memref<2xf32, strided<[3], offset: ?>>
  %4:6 = memref.extract_strided_metadata %m : memref<4x8xf32> -> memref<f32>, index, index, index, index, index
  %5 = memref.extract_aligned_pointer_as_index %4#0 : memref<f32> -> index
  %6 = memref.cast %m : memref<4x8xf32> to memref<*xf32>
  %7, %8 = call @outside(%6) : (memref<*xf32>) -> (i1, f16)
  return
}
func.func @loops(%a: i32, %n: index) {
  %0 = scf.for %i = %a to %a step %a iter_args(%x = %n) -> index : i32 {
    scf.yield %x : index
  }
  affine.parallel (%i, %j) = (0, max(%n - 1, 2)) to ((symbol(%n) + 1) floordiv 2, min(%0, 9)) step (1, 3) {
    affine.for %k = 0 to affine_map<(i, j) -> (i + j)>(%i, %j) {
    }
  }
  scf.parallel (%i, %j) = (%n, %n) to (%0, %0) step (%n, %n) {
  }
  return
}
func.func @scattered(%m: memref<?xf32>, %n: index, %at: vector<4xi32>, %on: vector<4xi1>, %v: !row) {
  %0 = vector.gather %m[%n] [%at], %on, %v : memref<?xf32>, vector<4xi32>, vector<4xi1>, !row into !row
  vector.scatter %m[%n] [%at], %on, %0 {alignment = 4} : memref<?xf32>, vector<4xi32>, vector<4xi1>, !row
  %1 = vector.expandload %m[%n], %on, %v : memref<?xf32>, vector<4xi1>, !row into !row
  vector.compressstore %m[%n], %on, %1 : memref<?xf32>, vector<4xi1>, !row
  vector.store %1, %m[%n] {nontemporal = true} : memref<?xf32>, !row
  return
}
func.func @transfers(%m: memref<?x?xf32>, %n: index, %x: f32) {
  %on = vector.constant_mask [3, 1] : vector<4x2xi1>
  %0 = vector.transfer_read %m[%n, %n], %x, %on {permutation_map = affine_map<(i, j) -> (j, 0, i)>} : memref<?x?xf32>, vector<2x3x4xf32>
  %1 = vector.mask %on { vector.transfer_read %m[%n, %n], %x : memref<?x?xf32>, vector<4x2xf32> } : vector<4x2xi1> -> vector<4x2xf32>
  vector.mask %on { vector.transfer_write %1, %m[%n, %n] {in_bounds = [true, false]} : vector<4x2xf32>, memref<?x?xf32> } : vector<4x2xi1>
  return
}
func.func @lanes(%v: vector<2x4xf32>, %x: f32, %n: index) {
  %0 = vector.extract %v[%n] : !row from vector<2x4xf32>
  %1 = vector.insert %x, %v [1, %n] : f32 into vector<2x4xf32>
  %2:4 = vector.to_elements %0 : !row
  %3 = vector.from_elements %2#1, %x : vector<2x1xf32>
  %4 = vector.broadcast %3 : vector<2x1xf32> to vector<3x2x8xf32>
  %5 = vector.shuffle %v, %1 [3, -1, 0] : vector<2x4xf32>, vector<2x4xf32>
  vector.print %5 : vector<3x4xf32> punctuation <comma>
  vector.print str "größe\n"
  return
}
func.func @slices(%v: vector<2x4xf32>, %w: vector<3xf32>) {
  %0 = vector.extract_strided_slice %v {offsets = [0, 1], sizes = [2, 3], strides = [1, 1]} : vector<2x4xf32> to vector<2x3xf32>
  %1 = vector.insert_strided_slice %w, %v {offsets = [1, 1], strides = [1]} : vector<3xf32> into vector<2x4xf32>
  return
}
func.func @shapes(%v: vector<2x4xf32>) {
  %0 = vector.interleave %v, %v : vector<2x4xf32> -> vector<2x8xf32>
  %1, %2 = vector.deinterleave %v : vector<2x4xf32> -> vector<2x2xf32>
  %3 = vector.transpose %v, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
  %4 = vector.shape_cast %v : vector<2x4xf32> to vector<8xf32>
  %5 = vector.bitcast %v : vector<2x4xf32> to vector<2x16xi8>
  return
}
func.func @reductions(%v: vector<2x4xf32>, %w: vector<4xf32>, %x: f32) {
  %0 = vector.reduction <maximumf>, %w, %x fastmath<fast> : vector<4xf32> into f32
  %1 = vector.multi_reduction <mul>, %v, %w [0] : vector<2x4xf32> to vector<4xf32>
  %2:2 = vector.scan <add>, %v, %w {inclusive = false, reduction_dim = 0} : vector<2x4xf32>, vector<4xf32>
  return
}
func.func @products(%a: vector<2x4xf32>, %b: vector<4x3xf32>, %c: vector<2x3xf32>, %u: vector<2xf32>, %w: vector<3xf32>) {
  %0 = vector.contract #product %a, %b, %c : vector<2x4xf32>, vector<4x3xf32> into vector<2x3xf32>
  %1 = vector.outerproduct %u, %w, %c {kind = #vector.kind<minnumf>} : vector<2xf32>, vector<3xf32>
  return
}
