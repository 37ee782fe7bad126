//! Every data command, on small and on large inputs. plan.rs explains the lines, and template.rs the braces.
//!
//! The rows of a section share their servers, so a row that takes data away puts it back in the same cycle.

pub const PLAN: &str = concat!(
    include_str!("general.txt"),
    include_str!("sorted_sets.txt"),
    include_str!("arrays.txt"),
    include_str!("json.txt"),
    include_str!("sketches.txt"),
);
