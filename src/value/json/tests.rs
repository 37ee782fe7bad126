use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::collections::size_class;

/// A document as a plain tree, with each scalar as its text.
#[derive(Clone)]
enum Model {
    Scalar(String),
    Array(Vec<Model>),
    Object(Vec<(String, Model)>),
}

impl Model {
    fn random(rng: &mut SmallRng, depth: usize) -> Self {
        let len = if rng.random_ratio(1, 6) { [0, 3, 40, 600][depth] } else { 4 };
        let (len, depth) = (rng.random_range(0..=len), if len > 4 { depth.min(2) } else { depth });
        match rng.random_range(0..if depth == 0 { 4 } else { 7 }) {
            0 => Self::Scalar(rng.random_range(-999..999).to_string()),
            1 => Self::Scalar(["null", "true", "0.5", "0.30000000000000004"][rng.random_range(0..4)].into()),
            2 | 3 => {
                Self::Scalar(format!("\"{}\"", "s".repeat(rng.random_range(0..[9, 40, 40, 900][len % 4]))))
            }
            4 | 5 => Self::Array((0..len).map(|_| Self::random(rng, depth - 1)).collect()),
            _ => Self::Object((0..len).map(|at| (format!("m{at}"), Self::random(rng, depth - 1))).collect()),
        }
    }

    fn text(&self) -> String {
        let member = |(name, value): &(String, Self)| format!("\"{name}\":{}", value.text());
        match self {
            Self::Scalar(text) => text.clone(),
            Self::Array(elements) => {
                format!("[{}]", Vec::from_iter(elements.iter().map(Self::text)).join(","))
            }
            Self::Object(members) => format!("{{{}}}", Vec::from_iter(members.iter().map(member)).join(",")),
        }
    }

    fn fragment(&self) -> Fragment {
        Fragment::parse(self.text().as_bytes()).unwrap()
    }

    fn pick(&mut self, rng: &mut SmallRng, place: &mut Place) -> &mut Self {
        let len = match self {
            Self::Scalar(_) => 0,
            Self::Array(elements) => elements.len(),
            Self::Object(members) => members.len(),
        };
        if len == 0 || rng.random_ratio(1, 3) {
            return self;
        }
        let position = rng.random_range(0..len);
        place.push(position);
        match self {
            Self::Array(elements) => elements[position].pick(rng, place),
            Self::Object(members) => members[position].1.pick(rng, place),
            scalar => scalar,
        }
    }
}

fn change_both(json: &mut Json, model: &mut Model, rng: &mut SmallRng, step: usize) {
    let (mut place, new) = (Place::new(), Model::random(rng, 3));
    let (target, choice) = (model.pick(rng, &mut place), rng.random_range(0..20));
    match target {
        Model::Array(elements) if choice < 12 => {
            let position = rng.random_range(0..=elements.len());
            let added = if let Model::Array(many) = new { many } else { vec![new] };
            json.apply(&place, &Change::Insert(position, &Model::Array(added.clone()).fragment()));
            elements.splice(position..position, added);
        }
        Model::Array(elements) if choice < 18 => {
            let start = rng.random_range(0..=elements.len());
            let positions = start..rng.random_range(start..=elements.len().min(start + 200));
            json.apply(&place, &Change::Remove(positions.clone()));
            elements.drain(positions);
        }
        Model::Array(elements) if choice < 19 || place.is_empty() => {
            let positions = elements.len() / 8..elements.len() - elements.len() / 5;
            json.apply(&place, &Change::Keep(positions.clone()));
            *elements = elements[positions].into();
        }
        Model::Object(members) if choice < 12 || members.is_empty() => {
            json.apply(&place, &Change::AddMember(format!("n{step}").as_bytes(), &new.fragment()));
            members.push((format!("n{step}"), new));
        }
        Model::Object(members) if choice < 19 || place.is_empty() => {
            let position = rng.random_range(0..members.len());
            json.apply(&place, &Change::RemoveMember(position));
            members.swap_remove(position);
        }
        Model::Scalar(text) if text.ends_with('"') && choice < 12 => {
            json.apply(&place, &Change::Append(b"\tmore"));
            text.insert_str(text.len() - 1, "\\tmore");
        }
        Model::Scalar(text) if text.parse::<i64>().is_ok() && choice < 12 => {
            json.apply(&place, &Change::Number(Number::Integer(1 << (5 * choice))));
            *text = (1i64 << (5 * choice)).to_string();
        }
        _ => {
            json.apply(&place, &Change::Replace(&new.fragment()));
            *target = new;
        }
    }
}

#[test]
fn changes_agree_with_a_plain_tree_at_every_size() {
    for seed in 0..6 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut model = if seed % 2 == 0 { Model::Array(Vec::new()) } else { Model::Object(Vec::new()) };
        let mut json = Json::from(&model.fragment());
        for step in 0..600 {
            change_both(&mut json, &mut model, rng, step);
            if step < 30 || step % 100 == 99 {
                assert!(json.root().to_text() == model.text().as_bytes(), "seed {seed}, step {step}");
            }
        }
        let fresh = Json::from(&model.fragment());
        assert!(json.root().equals(fresh.root()));
        assert!(json.heap_bytes() > fresh.heap_bytes() / 2 && json.heap_bytes() < fresh.heap_bytes() * 2);
    }
}

#[test]
fn an_array_grows_and_shrinks_through_several_levels() {
    let (mut json, filler) = (Json::from(&Fragment::empty(Kind::Array)), "x".repeat(300));
    for number in 0..3000 {
        let element = Fragment::parse(format!("[[{number},\"{filler}\"]]").as_bytes()).unwrap();
        json.apply(&[], &Change::Insert(number, &element));
    }
    (0..3000).step_by(2).rev().for_each(|position| json.remove(&[position]));
    for position in 0..1500 {
        assert_eq!(json.at(&[position, 0]).unwrap().number(), Some(Number::Integer(2 * position as i64 + 1)));
    }
    json.apply(&[], &Change::Keep(0..0));
    assert_eq!((json.root().to_text(), json.heap_bytes()), (b"[]".into(), size_class(1)));
}

#[test]
fn a_float_prints_the_same_however_it_is_written() {
    let (rng, print) = (&mut SmallRng::seed_from_u64(1), |text: String| {
        String::from_utf8(Fragment::parse(text.as_bytes()).unwrap().item().to_text()).unwrap()
    });
    for _ in 0..20_000 {
        let mut digits = |most: u32| rng.random::<u64>() % 10u64.pow(rng.random_range(0..most));
        let (whole, fraction, width) = (digits(17), digits(12), digits(2) as usize + 1);
        let text = format!("{whole}.{fraction:0width$}");
        assert_eq!(print(text.clone()), print(text + "e0"));
    }
}

#[test]
fn a_damaged_text_or_path_is_refused_or_works() {
    let text = r#"{"a":[1,-2.5e3,{"b":"é\u00e9\ud83c\udf4b\n"},null],"a":{"c":[true,"x"]},"":[[]]}"#;
    let path = r#"$..a['c',"\"",-1][1:9:2].*[?(@.b=~"x+" && (@[0]>=-1.5 || $.a!=null))]"#;
    let (rng, json) =
        (&mut SmallRng::seed_from_u64(1), Json::from(&Fragment::parse(text.as_bytes()).unwrap()));
    let mut damaged = |text: &str| {
        let mut bytes = Vec::from(text);
        let (at, other) = (rng.random_range(0..bytes.len()), bytes[rng.random_range(0..bytes.len())]);
        match rng.random_range(0..3) {
            0 => bytes.truncate(at),
            1 => bytes[at] = other,
            _ => bytes.insert(at, other),
        }
        bytes
    };
    for _ in 0..5000 {
        if let Ok(value) = Fragment::parse(&damaged(text)) {
            assert!(Fragment::parse(&value.item().to_text()).unwrap().item().equals(value.item()));
        }
        if let Ok(path) = Path::parse(&damaged(path)) {
            for found in path.select(&json, &mut Budget::unlimited()).unwrap() {
                assert!(json.at(&found.place).unwrap().equals(found.item));
            }
        }
    }
}
