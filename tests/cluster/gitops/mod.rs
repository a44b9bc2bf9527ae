//! rollguard under a real Argo CD, and under Flux's way of sending.

mod argo_cd;
mod flux;
