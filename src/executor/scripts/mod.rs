#[derive(Default)]
pub struct Scripts {}
