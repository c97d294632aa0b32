use warpheap::policy::{Creation, Pool};
use warpheap::reserve::CompatibleWith;
use warpheap::{Allocator, HostPool};

fn unbounded<C: Creation>(_: &Allocator<C, HostPool>) {}

fn as_advised<C: Creation>(_: &Allocator<C, HostPool>)
where
    HostPool: CompatibleWith<C>,
{
}

fn for_pools<C: Creation<Memory = Pool>>(_: &Allocator<C, HostPool>) {}

fn main() {}
