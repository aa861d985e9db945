//! The caller's comment in a header of text, where other programs expect short lines of ASCII.

/// Tells our comment from those of other programs.
pub const MARK: &str = "frnet";
pub const MAX_BYTES: usize = 8192;
/// CloudCompare and Open3D read a header's lines into buffers of 1,024 bytes.
const LINE_BYTES: usize = 900;

/// Lines that start with `keyword`. Any byte that is not printable ASCII is written as `%XX`.
pub fn to_lines(keyword: &str, comment: Option<&str>) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'%' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped: String = comment.unwrap_or_default().bytes().map(escape).collect();
    let line = |part| format!("{keyword} {MARK}: {}\n", String::from_utf8_lossy(part));
    escaped.as_bytes().chunks(LINE_BYTES).map(line).collect()
}

/// The comment that [`to_lines`] wrote after the first `lines_before` lines of a file.
pub fn from_lines(keyword: &str, start: &[u8], lines_before: usize) -> Option<String> {
    let prefix = format!("{keyword} {MARK}: ");
    let lines = start.split(|&byte| byte == b'\n').skip(lines_before);
    let parts = lines.map_while(|line| line.strip_prefix(prefix.as_bytes()));
    let escaped = String::from_utf8(parts.flatten().copied().collect()).ok()?;
    let mut pieces = escaped.split('%');
    let mut comment = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        comment.push(u8::from_str_radix(digits, 16).ok()?);
        comment.extend(rest.bytes());
    }
    String::from_utf8(comment).ok().filter(|comment| !comment.is_empty())
}
