mod offline;
mod tls;
