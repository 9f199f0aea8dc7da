//! The live dashboard's page: static files, which fetch `view.json` from beside themselves.

pub struct File {
    /// In a URL.
    pub path: &'static str,
    /// Its media type.
    pub kind: &'static str,
    pub text: &'static str,
}

/// The page's own files and nothing else. Trusted types also make the browser refuse any string as HTML.
pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! script {
    ($name:literal) => {
        File { path: concat!("/", $name), kind: "text/javascript; charset=utf-8", text: include_str!($name) }
    };
}

pub const FILES: &[File] = &[
    File { path: "/", kind: "text/html; charset=utf-8", text: include_str!("index.html") },
    File { path: "/style.css", kind: "text/css; charset=utf-8", text: include_str!("style.css") },
    File { path: "/icon.svg", kind: "image/svg+xml", text: include_str!("icon.svg") },
    script!("cluster.js"),
    script!("colours.js"),
    script!("detail.js"),
    script!("dom.js"),
    script!("geometry.js"),
    script!("jobs.js"),
    script!("legend.js"),
    script!("main.js"),
    script!("map.js"),
    script!("paint.js"),
    script!("poll.js"),
    script!("queues.js"),
    script!("recent.js"),
    script!("summary.js"),
    script!("tooltip.js"),
    script!("words.js"),
];
