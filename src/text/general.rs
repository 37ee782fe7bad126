//! C's `%g`: so many significant digits, with an exponent only if the number is very large or small.

/// `number` is finite.
pub fn general(number: f64, precision: usize) -> String {
    general_of_digits(&format!("{number:.*e}", precision - 1), precision)
}

/// `scientific` is like `-1.25e-7`, and is rounded already or has digits to spare. `precision` is at most 18.
pub(super) fn general_of_digits(scientific: &str, precision: usize) -> String {
    let (mantissa, exponent) = scientific.split_once(['e', 'E']).unwrap_or((scientific, "0"));
    let mut digits = mantissa.bytes().filter(u8::is_ascii_digit).map(|digit| u64::from(digit - b'0'));
    let kept = (0..precision).fold(0, |kept, _| 10 * kept + digits.next().unwrap_or(0));
    let next = digits.next().unwrap_or(0);
    let rounds_up = next > 5 || (next == 5 && (kept % 2 == 1 || digits.any(|digit| digit > 0)));
    let rounded = (kept + u64::from(rounds_up)).to_string();
    let exponent = exponent.parse().unwrap_or(0) + i32::from(rounded.len() > precision);

    let with_point = |digits: &str, at: usize| {
        format!("{}.{}", &digits[..at], &digits[at..]).trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let sign = if mantissa.starts_with('-') { "-" } else { "" };
    match exponent {
        -4..0 => format!("{sign}{}", with_point(&("0".repeat(-exponent as usize) + &rounded), 1)),
        0.. if exponent < precision as i32 => {
            format!("{sign}{}", with_point(&rounded, 1 + exponent as usize))
        }
        _ => format!("{sign}{}e{exponent:+03}", with_point(&rounded, 1)),
    }
}

#[test]
fn it_prints_as_c_does() {
    let numbers = [0.0, 0.005, -0.00025, 0.0000625, 0.0009765625, 100.0, 999_999.5, 1e300];
    let printed = ["0", "0.005", "-0.00025", "6.25e-05", "0.000976562", "100", "1e+06", "1e+300"];
    assert_eq!(numbers.map(|number| general(number, 6)), printed);
}
