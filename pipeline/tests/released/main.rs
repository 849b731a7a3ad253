//! Code that was written against the released crates still compiles.
//!
//! Each module names every public item of one crate, at its released path and with its released
//! type. A function is pinned as a pointer, and a generic one at one choice of its types. An error
//! here is a break for callers: mend the crate with a re-export or a wrapper.

#![allow(clippy::type_complexity, reason = "signatures are spelt out in full")]

/// Pins a struct's public fields. Without `..` there may be no others, which would break literals.
macro_rules! fields {
    ($name:ident($inner:ty)) => {
        const _: fn($inner) -> $name = $name;
    };
    ($name:ident { $($field:ident: $type:ty),+ }) => {
        const _: fn($name) = |value| {
            let $name { $($field),+ } = value;
            $(let _: $type = $field;)+
        };
    };
    ($name:ident { $($field:ident: $type:ty,)+ .. }) => {
        const _: fn($name) = |value| {
            $(let _: $type = value.$field;)+
        };
    };
}

/// Pins an enum's variants and what they hold. There may be no others, which would break matches.
macro_rules! variants {
    ($name:ident { $(
        $variant:ident
        $(( $($item:ident: $item_type:ty),+ ))?
        $({ $($field:ident: $field_type:ty),+ })?
    ),+ }) => {
        const _: fn($name) = |value| match value {
            $($name::$variant $(( $($item),+ ))? $({ $($field),+ })? => {
                $($(let _: $item_type = $item;)+)?
                $($(let _: $field_type = $field;)+)?
            })+
        };
    };
}

/// Pins traits that types implement.
macro_rules! implements {
    ([$($bounds:tt)+] for $($type:ty),+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

mod aggregate;
mod dataset;
mod ingest;
mod model;
mod patterns;
mod report;
mod train;
mod windows;
