//! One row of the settings table, and the macro that makes a field and its row from one declaration.

use std::sync::LazyLock;

use bitflags::bitflags;

use super::format::Invalid;
use super::inert::Inert;
use super::table::Config;
use crate::text::Quoted;

bitflags! {
    /// How a setting may be changed and shown.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// Read at the start only.
        const IMMUTABLE = 1;
        /// CONFIG SET needs `enable-protected-configs`.
        const PROTECTED = 1 << 1;
        /// The value is a secret, kept out of logs, SLOWLOG and MONITOR.
        const SENSITIVE = 1 << 2;
        /// The value is several words.
        const WORDS = 1 << 3;
        /// CONFIG GET gives it by its exact name only.
        const HIDDEN = 1 << 4;
        /// Accepted and kept, but nothing reads it.
        const NO_EFFECT = 1 << 5;
        /// Names a feature that Zest lacks, so only its default is accepted.
        const UNSUPPORTED = 1 << 6;
        /// Cannot change while the data is being loaded.
        const NEEDS_DATA = 1 << 7;
    }
}

/// A setting's name and description, and the way to its field.
pub struct Setting {
    pub name: String,
    pub alias: Option<&'static str>,
    pub help: &'static str,
    pub traits: Traits,
    pub(super) read: fn(&mut Config, &[u8]) -> Result<(), Invalid>,
    pub(super) show: fn(&Config) -> Vec<u8>,
}

static SETTINGS: LazyLock<Vec<Setting>> = LazyLock::new(|| {
    let inert = Inert::settings().into_iter().map(|mut setting| {
        setting.traits.set(Traits::NO_EFFECT, !setting.is(Traits::UNSUPPORTED));
        setting
    });
    Config::settings().into_iter().chain(inert).collect()
});

impl Setting {
    pub fn all() -> &'static [Setting] {
        &SETTINGS
    }

    /// The settings that have an effect and are meant for operators.
    pub fn documented() -> impl Iterator<Item = &'static Setting> {
        Self::all()
            .iter()
            .filter(|setting| !setting.is(Traits::HIDDEN | Traits::NO_EFFECT | Traits::UNSUPPORTED))
    }

    /// Finds a setting by its name or alias, in any case.
    pub fn find(name: &[u8]) -> Option<&'static Setting> {
        Self::all()
            .iter()
            .find(|setting| setting.names().any(|own| name.eq_ignore_ascii_case(own.as_bytes())))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name.as_str()).chain(self.alias)
    }

    /// Whether it has any of `traits`.
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// The value as CONFIG GET gives it.
    pub fn get(&self, config: &Config) -> Vec<u8> {
        (self.show)(config)
    }

    /// The setting as a line of a config file.
    pub fn line(&self, config: &Config) -> String {
        let value = self.get(config);
        let is_bare = |byte: &u8| {
            (byte.is_ascii_graphic() && !b"\"'\\".contains(byte)) || (*byte == b' ' && self.is(Traits::WORDS))
        };
        if !value.is_empty() && value.iter().all(is_bare) {
            format!("{} {}", self.name, String::from_utf8_lossy(&value))
        } else {
            format!("{} {}", self.name, Quoted(&value))
        }
    }

    /// Reads `text` into the setting's field, which an error leaves as it was.
    pub fn set(&self, config: &mut Config, text: &[u8]) -> Result<(), Invalid> {
        // A rewritten file could not be read back, as the loader takes quotes off such a value.
        if self.is(Traits::WORDS) && text.iter().any(|byte| b"\"'".contains(byte)) {
            return Err(Invalid::Because("a word cannot hold a quote"));
        }
        if !self.is(Traits::UNSUPPORTED) {
            return (self.read)(config, text);
        }
        let mut trial = Config::default();
        (self.read)(&mut trial, text)?;
        if self.get(&trial) == self.get(config) { Ok(()) } else { Err(Invalid::Unsupported(self.help)) }
    }
}

impl Config {
    /// The settings that have no effect, yet were given a value other than their default.
    pub fn changed_in_vain(&self) -> impl Iterator<Item = &'static Setting> {
        let default = Self::default();
        let inert = Setting::all().iter().filter(|setting| setting.is(Traits::NO_EFFECT));
        inert.filter(move |setting| setting.get(self) != setting.get(&default))
    }
}

/// Declares a struct of settings and its table.
///
/// A row is `field or "alias": Type = default, format, TRAITS;` below one line of help, which
/// holds until the next. The setting's name is the field's, with hyphens. `$path` leads from a
/// `Config` to the struct.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident at $path:tt {
            $(
                $(#[doc = $help:literal])?
                $field:ident $(or $alias:literal)?: $type:ty = $default:expr, $format:expr $(, $trait:ident)*;
            )*
        }
        $(with { $($(#[$extra_meta:meta])* $extra_vis:vis $extra:ident: $extra_type:ty,)* })?
    ) => {
        $(#[$meta])*
        #[derive(Clone)]
        $vis struct $name {
            $($(#[doc = $help])? $vis $field: $type,)*
            $($($(#[$extra_meta])* $extra_vis $extra: $extra_type,)*)?
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* $($($extra: Default::default(),)*)? }
            }
        }

        impl $name {
            pub(super) fn settings() -> Vec<super::Setting> {
                use super::format::Format;
                let mut help;
                vec![$(super::Setting {
                    name: stringify!($field).replace('_', "-"),
                    alias: None $(.or(Some($alias)))?,
                    help: { $(help = $help.trim();)? help },
                    traits: super::Traits::empty() $(| super::Traits::$trait)*,
                    read: |config, text| $format.read(text, &mut settings!(@field config $path $field)),
                    show: |config| $format.show(&settings!(@field config $path $field)),
                }),*]
            }
        }
    };
    (@field $config:ident [$($parent:ident)?] $field:ident) => { $config $(.$parent)? .$field };
}
pub(super) use settings;
