//! Why an optimisation was not applied. The planner then tries a simpler one.

pub type Attempt<T> = Result<T, Obstacle>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A written array may share memory with another array.
    Aliasing,
    /// A written array is not read and written at constant offsets on one grid.
    NotAStencil,
    /// The cells that a statement writes change from step to step.
    MovingRegion,
    NotABox,
    TooLarge,
    Unprofitable,
    /// The integer-set library's budget ran out.
    TooHard,
}

impl From<tilery_poly::Error> for Obstacle {
    fn from(_: tilery_poly::Error) -> Self {
        Self::TooHard
    }
}
