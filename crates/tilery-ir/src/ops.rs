//! The operations, each declared once. Their meaning is MLIR 22's.
//!
//! A declaration gives a typed view of a generic [`Operation`], with an accessor for each field,
//! and a builder that takes the fields in order:
//!
//! ```
//! use tilery_ir::{Location, Module, Type, ops::AddFOperation};
//! let mut module = Module::default();
//! let x = module.new_value(Type::F64);
//! let sum = AddFOperation::builder(&mut module, Location::Unknown).lhs(x).rhs(x);
//! let sum = sum.build(&[Type::F64]);
//! assert_eq!(AddFOperation::try_from(&sum).unwrap().rhs(), x);
//! ```
//!
//! A missing field does not compile:
//!
//! ```compile_fail,E0599
//! # use tilery_ir::{Location, Module, Type, ops::AddFOperation};
//! # let mut module = Module::default();
//! # let x = module.new_value(Type::F64);
//! AddFOperation::builder(&mut module, Location::Unknown).lhs(x).build(&[Type::F64]);
//! ```

use crate::{
    AffineMap, Effect, FloatPredicate, Form, IntPredicate, Literal, Location, MathFunction,
    MemRefType, Mixed, Module, Operation, OperationBuilder, Region, Type, Value, Visibility,
};

declare_dialects! {
    Func FuncDialectOperation {
        Func FuncOperation "func.func" Acts Custom {
            symbol: &String, visibility: Visibility, result_types: [Type], body: &Region
        }
        Return ReturnOperation "func.return" Terminator Custom { values: [Value] }
        Call CallOperation "func.call" Acts Custom { callee: &String, arguments: [Value] }
    }

    Arith ArithDialectOperation {
        Constant ConstantOperation "arith.constant" Pure Custom { value: &Literal }
        AddF AddFOperation "arith.addf" Pure Float { lhs: Value, rhs: Value }
        SubF SubFOperation "arith.subf" Pure Float { lhs: Value, rhs: Value }
        MulF MulFOperation "arith.mulf" Pure Float { lhs: Value, rhs: Value }
        DivF DivFOperation "arith.divf" Pure Float { lhs: Value, rhs: Value }
        /// C's `fmod`.
        RemF RemFOperation "arith.remf" Pure Float { lhs: Value, rhs: Value }
        NegF NegFOperation "arith.negf" Pure Float { operand: Value }
        /// NaN if either operand is.
        MinimumF MinimumFOperation "arith.minimumf" Pure Float { lhs: Value, rhs: Value }
        /// NaN if either operand is.
        MaximumF MaximumFOperation "arith.maximumf" Pure Float { lhs: Value, rhs: Value }
        AddI AddIOperation "arith.addi" Pure Integer { lhs: Value, rhs: Value }
        SubI SubIOperation "arith.subi" Pure Integer { lhs: Value, rhs: Value }
        MulI MulIOperation "arith.muli" Pure Integer { lhs: Value, rhs: Value }
        /// Rounds towards zero.
        DivSI DivSIOperation "arith.divsi" Divides Integer { lhs: Value, rhs: Value }
        /// Has the sign of `lhs`.
        RemSI RemSIOperation "arith.remsi" Divides Integer { lhs: Value, rhs: Value }
        FloorDivSI FloorDivSIOperation "arith.floordivsi" Divides Integer { lhs: Value, rhs: Value }
        MinSI MinSIOperation "arith.minsi" Pure Integer { lhs: Value, rhs: Value }
        MaxSI MaxSIOperation "arith.maxsi" Pure Integer { lhs: Value, rhs: Value }
        AndI AndIOperation "arith.andi" Pure Integer { lhs: Value, rhs: Value }
        OrI OrIOperation "arith.ori" Pure Integer { lhs: Value, rhs: Value }
        XOrI XOrIOperation "arith.xori" Pure Integer { lhs: Value, rhs: Value }
        DivUI DivUIOperation "arith.divui" Divides Integer { lhs: Value, rhs: Value }
        RemUI RemUIOperation "arith.remui" Divides Integer { lhs: Value, rhs: Value }
        MinUI MinUIOperation "arith.minui" Pure Integer { lhs: Value, rhs: Value }
        MaxUI MaxUIOperation "arith.maxui" Pure Integer { lhs: Value, rhs: Value }
        /// The count of a shift must be below the number of bits.
        ShLI ShLIOperation "arith.shli" Pure Integer { lhs: Value, rhs: Value }
        ShRSI ShRSIOperation "arith.shrsi" Pure Integer { lhs: Value, rhs: Value }
        ShRUI ShRUIOperation "arith.shrui" Pure Integer { lhs: Value, rhs: Value }
        CmpF CmpFOperation "arith.cmpf" Pure Custom {
            predicate: FloatPredicate, lhs: Value, rhs: Value
        }
        CmpI CmpIOperation "arith.cmpi" Pure Custom {
            predicate: IntPredicate, lhs: Value, rhs: Value
        }
        Select SelectOperation "arith.select" Pure Custom {
            condition: Value, true_value: Value, false_value: Value
        }
        IndexCast IndexCastOperation "arith.index_cast" Pure Cast { operand: Value }
        SIToFP SIToFPOperation "arith.sitofp" Pure Cast { operand: Value }
        UIToFP UIToFPOperation "arith.uitofp" Pure Cast { operand: Value }
        FPToSI FPToSIOperation "arith.fptosi" Pure Cast { operand: Value }
        ExtF ExtFOperation "arith.extf" Pure Cast { operand: Value }
        TruncF TruncFOperation "arith.truncf" Pure Cast { operand: Value }
        ExtSI ExtSIOperation "arith.extsi" Pure Cast { operand: Value }
        ExtUI ExtUIOperation "arith.extui" Pure Cast { operand: Value }
        TruncI TruncIOperation "arith.trunci" Pure Cast { operand: Value }
    }

    Math MathDialectOperation {
        Sqrt SqrtOperation "math.sqrt" Pure Float { operand: Value }
        AbsF AbsFOperation "math.absf" Pure Float { operand: Value }
        AbsI AbsIOperation "math.absi" Pure Integer { operand: Value }
        MathFma MathFmaOperation "math.fma" Pure Float { lhs: Value, rhs: Value, acc: Value }
        /// The name goes on with the function's, as in `math.exp`. It gives the C library's bits,
        /// or if it is approximate (`fastmath<afn>`), a result within 4 ULP.
        Library LibraryOperation "math." Pure Float {
            function: MathFunction, arguments: [Value], is_approximate: bool
        }
    }

    Affine AffineDialectOperation {
        AffineApply AffineApplyOperation "affine.apply" Divides Custom {
            map: AffineMap, arguments: [Value]
        }
        AffineMin AffineMinOperation "affine.min" Divides Custom {
            map: AffineMap, arguments: [Value]
        }
        AffineMax AffineMaxOperation "affine.max" Divides Custom {
            map: AffineMap, arguments: [Value]
        }
    }

    MemRef MemRefDialectOperation {
        /// Dense, and aligned to [`ALLOC_ALIGNMENT`] bytes.
        Alloc AllocOperation "memref.alloc" Acts Custom { dynamic_sizes: [Value] }
        Dealloc DeallocOperation "memref.dealloc" Acts Custom { memref: Value }
        Dim DimOperation "memref.dim" Pure Custom { source: Value, axis: Value }
        Load LoadOperation "memref.load" Reads Custom { base: Value, indices: [Value] }
        Store StoreOperation "memref.store" Acts Custom {
            value: Value, base: Value, indices: [Value]
        }
        /// `locality` runs from 0 (not reused) to 3 (keep in every cache).
        Prefetch PrefetchOperation "memref.prefetch" Acts Custom {
            base: Value, indices: [Value], is_write: bool, locality: i64
        }
        Cast CastOperation "memref.cast" Pure Custom { source: Value }
        /// The result may lack axes whose size is a static one.
        SubView SubViewOperation "memref.subview" Pure Custom {
            source: Value, offsets: [Mixed], sizes: [Mixed], steps: [Mixed]
        }
    }

    Scf ScfDialectOperation {
        /// The body's arguments are the counter, then the carried values.
        For ForOperation "scf.for" Nests Custom {
            lower: Value, upper: Value, step: Value, inits: [Value], body: &Region
        }
        If IfOperation "scf.if" Nests Custom {
            condition: Value, then_region: &Region, else_region: &Region
        }
        While WhileOperation "scf.while" Acts Custom {
            inits: [Value], before: &Region, after: &Region
        }
        Condition ConditionOperation "scf.condition" Terminator Custom {
            condition: Value, values: [Value]
        }
        ScfYield ScfYieldOperation "scf.yield" Terminator Custom { values: [Value] }
        /// One-dimensional, with no results.
        Parallel ParallelOperation "scf.parallel" Nests Custom {
            lower: Value, upper: Value, step: Value, body: &Region
        }
        Reduce ReduceOperation "scf.reduce" Terminator Custom {}
    }

    Cf CfDialectOperation {
        Assert AssertOperation "cf.assert" Acts Custom { condition: Value, message: &String }
    }

    Vector VectorDialectOperation {
        VectorLoad VectorLoadOperation "vector.load" Reads Custom { base: Value, indices: [Value] }
        VectorStore VectorStoreOperation "vector.store" Acts Custom {
            value: Value, base: Value, indices: [Value]
        }
        MaskedLoad MaskedLoadOperation "vector.maskedload" Reads Custom {
            base: Value, indices: [Value], mask: Value, pass_thru: Value
        }
        MaskedStore MaskedStoreOperation "vector.maskedstore" Acts Custom {
            base: Value, indices: [Value], mask: Value, value: Value
        }
        /// One-dimensional, along the axis that the map picks.
        TransferRead TransferReadOperation "vector.transfer_read" Reads Custom {
            base: Value, indices: [Value], padding: Value, mask: Option<Value>,
            permutation_map: AffineMap, in_bounds: [bool]
        }
        /// One-dimensional, along the axis that the map picks.
        TransferWrite TransferWriteOperation "vector.transfer_write" Acts Custom {
            value: Value, base: Value, indices: [Value], mask: Option<Value>,
            permutation_map: AffineMap, in_bounds: [bool]
        }
        Broadcast BroadcastOperation "vector.broadcast" Pure Custom { source: Value }
        /// `mask` numbers the lanes of `v1` and then those of `v2`; -1 is any value.
        Shuffle ShuffleOperation "vector.shuffle" Pure Custom { v1: Value, v2: Value, mask: [i64] }
        Fma FmaOperation "vector.fma" Pure Float { lhs: Value, rhs: Value, acc: Value }
        CreateMask CreateMaskOperation "vector.create_mask" Pure Custom { counts: [Value] }
        Step StepOperation "vector.step" Pure Custom {}
        Extract ExtractOperation "vector.extract" Pure Custom { source: Value, position: [Mixed] }
        Insert InsertOperation "vector.insert" Pure Custom {
            value: Value, dest: Value, position: [Mixed]
        }
        /// Applies `mask` to the one transfer in its region.
        Mask MaskOperation "vector.mask" Nests Custom { mask: Value, body: &Region }
        Yield YieldOperation "vector.yield" Terminator Custom { values: [Value] }
    }
}

/// The alignment in bytes of every `memref.alloc`.
pub const ALLOC_ALIGNMENT: u64 = 64;

impl SubViewOperation<'_> {
    /// The type that the result would have if it kept every axis of `source`.
    pub fn unreduced_type(self, source: &MemRefType) -> MemRefType {
        let extents = |list: &[Mixed]| list.iter().map(|item| item.extent()).collect::<Vec<_>>();
        source.slice(&extents(self.offsets()), &extents(self.sizes()), &extents(self.steps()))
    }
}

impl<'a> AffineDialectOperation<'a> {
    pub fn map_and_arguments(self) -> (AffineMap, &'a [Value]) {
        match self {
            Self::AffineApply(op) => (op.map(), op.arguments()),
            Self::AffineMin(op) => (op.map(), op.arguments()),
            Self::AffineMax(op) => (op.map(), op.arguments()),
        }
    }
}
