//! Caches of data that streams share.

mod drive_cache;
pub(crate) mod lines;
mod old_dirt;
mod page_cache;
mod page_set;
pub(crate) mod pmem;
mod starved;
pub(crate) mod tier;

pub(crate) use drive_cache::{DriveCache, Line};
pub(crate) use page_cache::{Lookup, PageCache};
