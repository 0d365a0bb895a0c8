//! Turns the events of a run into printed text and exceptions.

use tilery_front::{Effect, Signature};
use tilery_program::{DType, Scalar};
use tilery_runtime::{EventOperand, Listener, Signal};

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
        let scalar = |(dtype, operand): (DType, &EventOperand)| {
            if dtype.is_float() { Scalar::from(operand.float) } else { operand.integer.into() }
                .cast(dtype)
        };
        let dtypes = self.signature.reports[id as usize].dtypes();
        self.handle(id, &Vec::from_iter(dtypes.zip(operands).map(scalar)), listener)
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
