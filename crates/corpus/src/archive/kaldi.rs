//! Kaldi's vectors and matrices: text, binary, and the three compressed forms.

use std::io::{self, BufRead, Write};

use ivlab_math::{Matrix, Real, packed};

use super::stream::{Stream, invalid};

/// What starts every binary object.
pub(super) const BINARY: &[u8; 2] = b"\0B";
const LONGEST_WORD: usize = 4096;

/// The next word, such as an id, and the one blank after it. Empty at the end of the file.
pub(super) fn read_word(stream: &mut Stream<impl BufRead>) -> io::Result<String> {
    while stream.next_if(u8::is_ascii_whitespace)?.is_some() {}
    let mut word = Vec::new();
    while word.len() < LONGEST_WORD
        && let Some(byte) = stream.next_if(|&byte| byte > b' ')?
    {
        word.push(byte);
    }
    let is_ended = stream.next_if(u8::is_ascii_whitespace)?.is_some() || stream.peek()?.is_none();
    String::from_utf8(word).ok().filter(|_| is_ended).ok_or_else(|| invalid("it is not in Kaldi's format"))
}

/// Consumes the id that starts an archive. Returns whether there was one, with the start of an object after it.
pub(super) fn skip_id(stream: &mut Stream<impl BufRead>) -> bool {
    let has_id = read_word(stream).is_ok_and(|id| !id.is_empty());
    has_id && stream.fill_buf().is_ok_and(|next| next.starts_with(BINARY) || next.trim_ascii_start().starts_with(b"["))
}

/// How a Kaldi object is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Text,
    Binary,
}

/// Consumes the mark of a binary object, if there is one.
pub(super) fn read_encoding(stream: &mut Stream<impl BufRead>) -> io::Result<Encoding> {
    let has_mark = stream.peek()? == Some(BINARY[0]) && stream.array()? == *BINARY;
    Ok(if has_mark { Encoding::Binary } else { Encoding::Text })
}

/// A whole object that is a matrix or a vector.
pub(super) fn read_object(stream: &mut Stream<impl BufRead>) -> io::Result<Matrix<f32>> {
    let encoding = read_encoding(stream)?;
    read_matrix(stream, encoding)
}

/// A matrix, or a vector as one row, from after the binary mark.
pub(super) fn read_matrix<T: Real>(stream: &mut Stream<impl BufRead>, encoding: Encoding) -> io::Result<Matrix<T>> {
    if encoding == Encoding::Text {
        return read_text(stream);
    }
    let kind = read_word(stream)?;
    let rows = match kind.as_str() {
        "FV" | "DV" => 1,
        "FM" | "DM" => read_size(stream)?,
        "CM" | "CM2" | "CM3" => return Ok(read_compressed(stream, &kind)?.cast()),
        _ => return Err(invalid("it holds something other than Kaldi's matrices or vectors of real numbers")),
    };
    let cols = read_size(stream)?;
    Ok(super::matrix_of(cols as usize, read_values(stream, &kind, rows * cols)?))
}

/// So many binary numbers, in the precision that the first letter of `kind` gives.
fn read_values<T: Real>(stream: &mut Stream<impl BufRead>, kind: &str, count: u64) -> io::Result<Vec<T>> {
    Ok(if kind.starts_with('F') {
        let bytes = stream.items(count, 4)?;
        bytes.as_chunks().0.iter().map(|&value| T::from_f64(f32::from_le_bytes(value).into())).collect()
    } else {
        let bytes = stream.items(count, 8)?;
        bytes.as_chunks().0.iter().map(|&value| T::from_f64(f64::from_le_bytes(value))).collect()
    })
}

/// A symmetric matrix of order `dim`, of which the lower triangle is stored.
pub(super) fn read_symmetric(
    stream: &mut Stream<impl BufRead>,
    encoding: Encoding,
    dim: usize,
) -> io::Result<Matrix<f64>> {
    let values: Vec<f64> = if encoding == Encoding::Text {
        read_bracketed(stream)?
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty())
            .map(number)
            .collect::<io::Result<_>>()?
    } else {
        let kind = read_word(stream)?;
        if kind != "FP" && kind != "DP" {
            return Err(invalid("a symmetric matrix is missing"));
        }
        let order = read_size(stream)?;
        read_values(stream, &kind, order * (order + 1) / 2)?
    };
    if values.len() != packed::len(dim) {
        return Err(invalid(format!("a symmetric matrix does not have {dim} rows")));
    }
    Ok(Matrix::from_fn(dim, dim, |row, col| values[packed::len(row.max(col)) + row.min(col)]))
}

/// A number that counts something.
pub(super) fn read_integer(stream: &mut Stream<impl BufRead>, encoding: Encoding) -> io::Result<u64> {
    match encoding {
        Encoding::Binary => read_size(stream),
        Encoding::Text => read_word(stream)?.parse().map_err(|_| invalid("a size is not a whole number")),
    }
}

/// One real number.
pub(super) fn read_real(stream: &mut Stream<impl BufRead>, encoding: Encoding) -> io::Result<f64> {
    if encoding == Encoding::Text {
        return number(read_word(stream)?.as_bytes());
    }
    match stream.array()? {
        [4] => Ok(f32::from_le_bytes(stream.array()?).into()),
        [8] => Ok(f64::from_le_bytes(stream.array()?)),
        _ => Err(invalid("a number has neither 4 nor 8 bytes")),
    }
}

/// Consumes a token such as `<Plda>`. `model` says what the file should be.
pub(super) fn expect(stream: &mut Stream<impl BufRead>, token: &str, model: &str) -> io::Result<()> {
    match read_word(stream) {
        Ok(word) if word.trim_start_matches('\u{feff}') == token => Ok(()),
        _ => Err(invalid(format!("it is not a Kaldi {model}: `{token}` is missing"))),
    }
}

/// An integer after the byte that gives its width.
fn read_size(stream: &mut Stream<impl BufRead>) -> io::Result<u64> {
    if stream.array()? == [4] { read_count(stream) } else { Err(invalid("a size is not a 4-byte integer")) }
}

fn read_count(stream: &mut Stream<impl BufRead>) -> io::Result<u64> {
    i32::from_le_bytes(stream.array()?).try_into().map_err(|_| invalid("its header gives a negative size"))
}

/// The text between `[` and `]`.
fn read_bracketed(stream: &mut Stream<impl BufRead>) -> io::Result<Vec<u8>> {
    while stream.next_if(u8::is_ascii_whitespace)?.is_some() {}
    if stream.fill_buf()?.starts_with(b"RIFF") {
        return Err(invalid("it holds audio, which is read from an archive only through a data folder's wav.scp"));
    }
    if stream.array()? != *b"[" {
        return Err(invalid("it is not in Kaldi's format: neither `[` nor binary data is here"));
    }
    stream.until(b']')
}

fn number(word: &[u8]) -> io::Result<f64> {
    fast_float2::parse(word)
        .map_err(|_| invalid(format!("`{}` is not a number", word[..word.len().min(40)].escape_ascii())))
}

/// `[`, one row a line, `]`.
fn read_text<T: Real>(stream: &mut Stream<impl BufRead>) -> io::Result<Matrix<T>> {
    let mut values = Vec::new();
    let mut cols = 0;
    for line in read_bracketed(stream)?.split(|&byte| byte == b'\n' || byte == b'\r') {
        let before = values.len();
        for word in line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
            values.push(T::from_f64(number(word)?));
        }
        let length = values.len() - before;
        if cols == 0 {
            cols = length;
        } else if length != 0 && length != cols {
            return Err(invalid(format!("a row has {length} numbers, and the first has {cols}")));
        }
    }
    Ok(super::matrix_of(cols, values))
}

/// `CM2` and `CM3` spread 16 or 8 bits evenly over the matrix's range. `CM` stores columns, each with four quantiles
/// between which its bytes interpolate.
fn read_compressed(stream: &mut Stream<impl BufRead>, kind: &str) -> io::Result<Matrix<f32>> {
    let least = f32::from_le_bytes(stream.array()?);
    let range = f32::from_le_bytes(stream.array()?);
    let rows = read_count(stream)?;
    let cols = read_count(stream)?;
    let level = |code: u16, top: u16| least + f32::from(code) * (f64::from(range) / f64::from(top)) as f32;
    let levels = |bytes: Vec<u8>| -> Vec<f32> {
        bytes.as_chunks().0.iter().map(|&code| level(u16::from_le_bytes(code), u16::MAX)).collect()
    };
    let values = match kind {
        "CM2" => levels(stream.items(rows * cols, 2)?),
        "CM3" => stream.items(rows * cols, 1)?.into_iter().map(|code| level(code.into(), 255)).collect(),
        _ => {
            let quantiles = levels(stream.items(cols, 8)?);
            let codes = stream.items(rows * cols, 1)?;
            let rows = rows as usize;
            let cols = cols as usize;
            let value = |row: usize, col: usize| interpolate(&quantiles[4 * col..][..4], codes[col * rows + row]);
            (0..codes.len()).map(|index| value(index / cols, index % cols)).collect()
        }
    };
    Ok(super::matrix_of(cols as usize, values))
}

fn interpolate(quantiles: &[f32], code: u8) -> f32 {
    /// The codes of the minimum, the two quartiles and the maximum.
    const KNOTS: [u8; 4] = [0, 64, 192, 255];
    let piece = usize::from(code > KNOTS[1]) + usize::from(code > KNOTS[2]);
    let fraction = f32::from(code - KNOTS[piece]) / f32::from(KNOTS[piece + 1] - KNOTS[piece]);
    quantiles[piece] + fraction * (quantiles[piece + 1] - quantiles[piece])
}

/// Appends a binary object, without the mark: a vector if `shape` has one length, or else a matrix.
pub(super) fn write_array<T: Real>(out: &mut impl Write, shape: &[usize], values: &[T]) -> io::Result<()> {
    let single = size_of::<T>() == 4;
    let precision = if single { b'F' } else { b'D' };
    let form = if shape.len() == 1 { b'V' } else { b'M' };
    out.write_all(&[precision, form, b' '])?;
    for &length in shape {
        // Kaldi's only empty matrix is 0 × 0.
        let length = if values.is_empty() { 0 } else { length };
        out.write_all(&[4])?;
        out.write_all(&i32::try_from(length).map_err(io::Error::other)?.to_le_bytes())?;
    }
    for &value in values {
        let value: f64 = value.into();
        if single {
            out.write_all(&(value as f32).to_le_bytes())?;
        } else {
            out.write_all(&value.to_le_bytes())?;
        }
    }
    Ok(())
}
