#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| rollguard::fuzz::image(input));
