#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| rollguard::fuzz::draft(input));
