#[derive(Clone, Default)]
pub struct Config {}
