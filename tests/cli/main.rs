//! The command line, run as a user runs it.

mod check;
mod connect;
mod init;
mod interface;
mod network_probe;
mod probe;
mod wait;
