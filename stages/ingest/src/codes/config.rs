//! The syntax of a network config: nested blocks of `key="value";`.

use smart_core::Error;

use crate::InputFile;
use crate::fields::{self, shown};

const MAX_DEPTH: usize = 8;

/// One setting. Names are in lower case.
pub(crate) struct Setting {
    /// The enclosing blocks' names, joined by `/`.
    pub(crate) block: String,
    pub(crate) key: String,
    /// A list's values are joined by commas.
    pub(crate) value: String,
    /// Its file, which in YAML may be an included one.
    pub(super) path: String,
    pub(super) line: u64,
}

pub(crate) struct Config {
    pub(crate) file: InputFile,
    pub(crate) settings: Vec<Setting>,
}

impl Config {
    /// Whether the text has a `PARAMS` block.
    pub(crate) fn recognises(head: &[u8]) -> bool {
        let text = String::from_utf8_lossy(head);
        let mut tokens = Tokens { rest: &text, line: 1 };
        let mut after_params = false;
        while let Ok(Some(token)) = tokens.next() {
            if after_params && token == "{" {
                return true;
            }
            after_params = token.eq_ignore_ascii_case("params");
        }
        false
    }

    pub(crate) fn read(file: InputFile) -> Result<Self, Error> {
        let text = file.text()?;
        let mut tokens = Tokens { rest: &text, line: 1 };
        let settings =
            parse(&mut tokens, &file).map_err(|cause| file.error(cause).on_line(tokens.line))?;
        if !settings.iter().any(|setting| setting.block == "params") {
            return Err(file.error("the network config is empty or cut: it has no PARAMS block"));
        }
        Ok(Self { file, settings })
    }

    pub(crate) fn get(&self, block: &str, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.block == block && setting.key == key)
    }

    /// A setting of `PARAMS` that must be there.
    pub(crate) fn required(&self, key: &str) -> Result<&Setting, Error> {
        self.get("params", key).ok_or_else(|| self.file.error(format!("PARAMS has no {key}")))
    }

    pub(crate) fn number(&self, setting: &Setting) -> Result<f64, Error> {
        fields::number(setting.value.as_bytes())
            .map_err(|bad| self.error(setting, bad.describe(&setting.key)))
    }

    /// A whole number within `range`.
    pub(crate) fn integer(
        &self,
        setting: &Setting,
        range: std::ops::Range<u32>,
    ) -> Result<u32, Error> {
        let value = fields::id(self.number(setting)?, &setting.key, range.end).ok();
        value.filter(|value| range.contains(value)).ok_or_else(|| {
            let (Setting { key, value, .. }, low, high) = (setting, range.start, range.end - 1);
            self.error(
                setting,
                format!("{key} is {value}, not a whole number from {low} to {high}"),
            )
        })
    }

    /// A switch, if it is set.
    pub(crate) fn switch(&self, block: &str, key: &str) -> Option<bool> {
        let off = |value: &str| {
            ["0", "", "false", "off", "no"].contains(&value.trim().to_lowercase().as_str())
        };
        self.get(block, key).map(|setting| !off(&setting.value))
    }

    pub(crate) fn error(&self, setting: &Setting, cause: impl std::fmt::Display) -> Error {
        Error::bad_input(cause).at(&setting.path).on_line(setting.line)
    }
}

fn parse(tokens: &mut Tokens<'_>, file: &InputFile) -> Result<Vec<Setting>, Error> {
    let (mut settings, mut blocks) = (Vec::new(), Vec::<String>::new());
    let mut name: Option<&str> = None;
    while let Some(token) = tokens.next()? {
        match (token, name.take()) {
            ("{", Some(_)) if blocks.len() == MAX_DEPTH => {
                return Err(Error::bad_input(format!("blocks are nested over {MAX_DEPTH} deep")));
            }
            ("{", Some(name)) => blocks.push(name.to_lowercase()),
            ("}", None) if blocks.pop().is_some() => {}
            (";", None) => {}
            ("=", Some(key)) => {
                let (block, line) = (blocks.join("/"), tokens.line);
                settings.push(Setting {
                    block,
                    key: key.to_lowercase(),
                    value: value(tokens)?,
                    path: file.to_string(),
                    line,
                });
            }
            // Words outside every block are a title.
            (_, previous) if previous.is_none() || blocks.is_empty() => name = Some(token),
            (_, previous) => {
                let previous = shown(previous.unwrap_or_default().as_bytes());
                return Err(Error::bad_input(format!(
                    "{previous} is followed by {}, not by = or {{",
                    shown(token.as_bytes())
                )));
            }
        }
    }
    blocks.last().map_or(Ok(settings), |block| {
        Err(Error::bad_input(format!(
            "the file is cut: block {} is not closed",
            block.to_uppercase()
        )))
    })
}

fn value(tokens: &mut Tokens<'_>) -> Result<String, Error> {
    let mut next =
        || tokens.next()?.ok_or_else(|| Error::bad_input("the file is cut: a value is missing"));
    let unquoted = |token: &str| token.trim_matches(['"', '\'']).to_owned();
    let first = next()?;
    if first != "(" {
        return Ok(unquoted(first));
    }
    let mut list = String::new();
    loop {
        match next()? {
            ")" => return Ok(list),
            token => list += &unquoted(token),
        }
    }
}

struct Tokens<'a> {
    rest: &'a str,
    line: u64,
}

impl<'a> Tokens<'a> {
    fn next(&mut self) -> Result<Option<&'a str>, Error> {
        let blank = |c: char| c.is_whitespace() || c == '\x1a';
        let punctuation = |c: char| "{}=;(),".contains(c);
        while let Some(first) = self.rest.chars().next() {
            let rest = self.rest;
            let line_end = || rest.find('\n').unwrap_or(rest.len());
            let (length, is_token) = match first {
                _ if blank(first) => (first.len_utf8(), false),
                _ if first == '#' || rest.starts_with("//") => (line_end(), false),
                _ if rest.starts_with("/*") => {
                    (rest.find("*/").map_or(rest.len(), |at| at + 2), false)
                }
                _ if punctuation(first) => (1, true),
                '"' => {
                    match rest[1..].find(['"', '\n']).filter(|&at| rest[1 + at..].starts_with('"'))
                    {
                        Some(at) => (at + 2, true),
                        None => {
                            return Err(Error::bad_input(
                                "a quoted value is not closed; is the file cut?",
                            ));
                        }
                    }
                }
                _ => (
                    rest.find(|c| blank(c) || punctuation(c) || c == '#').unwrap_or(rest.len()),
                    true,
                ),
            };
            let (token, rest) = rest.split_at(length);
            self.rest = rest;
            self.line += token.matches('\n').count() as u64;
            if is_token {
                return Ok(Some(token));
            }
        }
        Ok(None)
    }
}
