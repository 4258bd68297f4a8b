//! Converts between URIs and paths. The protocol library's own conversions lose the host of a
//! network share.

use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tower_lsp_server::ls_types::Uri;

/// Everything but the unreserved characters of RFC 3986 and the separator.
const ENCODED_IN_PATH: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'/');

/// The key of a document. One that is not a file, such as `untitled:1`, is named by its URI.
pub(crate) fn uri_to_path(uri: &Uri) -> PathBuf {
    let is_file = uri.scheme().as_str().eq_ignore_ascii_case("file");
    PathBuf::from(if is_file { decode_path(uri, cfg!(windows)) } else { uri.as_str().to_owned() })
}

pub(crate) fn path_to_uri(path: &Path) -> Option<Uri> {
    path.is_absolute().then(|| encode_path(&path.to_string_lossy(), cfg!(windows)))?.parse().ok()
}

fn decode_path(uri: &Uri, is_windows: bool) -> String {
    let host = uri.authority().map_or("", |authority| authority.host());
    let host = percent_encoding::percent_decode_str(host).decode_utf8_lossy();
    let path = uri.path().decode().to_string_lossy();
    let path = if !host.is_empty() && !host.eq_ignore_ascii_case("localhost") {
        format!("//{host}{path}")
    } else if is_windows && matches!(path.as_bytes(), [b'/', _, b':', ..]) {
        path[1..].to_owned()
    } else {
        path.into_owned()
    };
    if is_windows { path.replace('/', "\\") } else { path }
}

fn encode_path(path: &str, is_windows: bool) -> String {
    let path = match is_windows {
        // `canonicalize` returns verbatim paths.
        true => path.replace(r"\\?\UNC\", r"\\").replace(r"\\?\", "").replace('\\', "/"),
        false => path.to_owned(),
    };
    let prefix = match path.as_bytes() {
        [b'/', b'/', ..] => "file:",
        [b'/', ..] => "file://",
        _ => "file:///",
    };
    format!("{prefix}{}", utf8_percent_encode(&path, ENCODED_IN_PATH))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_round_trip_on_each_platform() {
        for (uri, path, is_windows) in [
            ("file:///a%20%5B1%5D/%C3%A9.stan", "/a [1]/é.stan", false),
            ("file://server/share/m.stan", "//server/share/m.stan", false),
            ("file:///c%3A/a%20b/m.stan", r"c:\a b\m.stan", true),
            ("file://server/share/m.stan", r"\\server\share\m.stan", true),
            ("file://wsl%24/Ubuntu/m.stan", r"\\wsl$\Ubuntu\m.stan", true),
        ] {
            assert_eq!(decode_path(&uri.parse().unwrap(), is_windows), path);
            assert_eq!(encode_path(path, is_windows), uri);
        }
    }

    #[test]
    fn alternative_spellings_name_the_same_file() {
        let decode = |uri: &str, is_windows| decode_path(&uri.parse().unwrap(), is_windows);
        assert_eq!(decode("file://localhost/a/m.stan", false), "/a/m.stan");
        assert_eq!(decode("file:/C:/m.stan", true), r"C:\m.stan");
        assert_eq!(decode("file:////server/share/m.stan", true), r"\\server\share\m.stan");
        assert_eq!(encode_path(r"\\?\C:\m.stan", true), "file:///C%3A/m.stan");
        assert_eq!(encode_path(r"\\?\UNC\server\share\m", true), "file://server/share/m");
    }
}
