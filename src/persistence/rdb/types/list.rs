//! Lists: element by element, packed, or as a chain of packed nodes.

use std::io;

use crate::config::Config;
use crate::persistence::rdb::error::{Error, Result};
use crate::persistence::rdb::input::Input;
use crate::persistence::rdb::output::Output;
use crate::persistence::rdb::packed::Packing;
use crate::value::Collection;
use crate::value::list::{Element, End, List};

const PLAIN_NODE: u64 = 1;
const PACKED_NODE: u64 = 2;

pub fn write(output: &mut Output, list: &List) -> io::Result<()> {
    output.count(list.len());
    list.iter().try_for_each(|element| match element {
        Element::Integer(integer) => output.integer(integer),
        Element::Text(text) => output.string(text),
    })
}

/// Reads `nodes` strings, each either packed or one element.
pub fn read(input: &mut Input, nodes: u64, packing: Option<Packing>, config: &Config) -> Result<List> {
    let mut list = List::default();
    (0..nodes).try_for_each(|_| read_node(input, packing, &mut list, config))?;
    Ok(list)
}

/// Reads nodes that each say which of the two they are.
pub fn read_mixed(input: &mut Input, config: &Config) -> Result<List> {
    let mut list = List::default();
    for _ in 0..input.length()? {
        let packing = match input.length()? {
            PLAIN_NODE => None,
            PACKED_NODE => Some(Packing::Listpack),
            _ => return Err(Error::Damaged("a list's node is of no known kind")),
        };
        read_node(input, packing, &mut list, config)?;
    }
    Ok(list)
}

fn read_node(input: &mut Input, packing: Option<Packing>, list: &mut List, config: &Config) -> Result<()> {
    let node = input.string()?;
    let mut push = |element| list.push(End::Back, element, config);
    match packing {
        Some(packing) => packing.unpack(node)?.into_iter().for_each(push),
        None => push(Element::new(node)),
    }
    Ok(())
}
