//! Each type where random commands do not reach.

mod streams;
