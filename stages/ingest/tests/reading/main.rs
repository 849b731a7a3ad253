//! Files as people have them, through the crate's public items.

mod campaigns;
mod configs;
mod damage;
mod folders;
mod matrices;
mod tables;
mod traces;
