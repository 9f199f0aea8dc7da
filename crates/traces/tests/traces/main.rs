//! Reading and generating traces. Every fixture is written for these tests; some borrow a published trace's header.

mod doubts;
mod faults;
mod generate;
mod published;
mod sacct;
mod spellings;
mod support;
mod table;
