use super::*;
use proptest::prelude::*;

const WRAPPER: &str = "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI6VecAddEE";

#[test]
fn kernels_get_their_source_names() {
    assert_eq!(demangle("_ZTS6VecAdd"), "VecAdd");
    assert_eq!(demangle("__sycl_kernel_scale"), "scale");
    assert_eq!(demangle("_Z16__sycl_kernel_ffPii"), "ff(int*, int)");
    assert_eq!(demangle("i"), "i");
    assert_eq!(demangle("_ZTS1KIiJEE"), "K<int>");
}

#[test]
fn a_wrapper_leads_to_its_kernel() {
    assert!(is_wrapper(WRAPPER) && !is_wrapper("_ZTS6VecAdd"));
    assert_eq!(wrapped(&demangle(WRAPPER)), Some("VecAdd"));
    let unnamed = "sycl::_V1::detail::RoundedRangeKernel<sycl::_V1::item<1, true>, 1, f(int, int)::{lambda()#1}>";
    assert_eq!(wrapped(unnamed), Some("f(int, int)::{lambda()#1}"));
}

#[test]
fn a_family_has_no_arguments() {
    assert_eq!(family("math::Twice<std::pair<int, int> >"), "math::Twice");
    assert_eq!(family("void ns::launch<4>(int)::{lambda(sycl::handler&)#1}::operator()() const"), "ns::launch");
    assert_eq!(family(&demangle(WRAPPER)), "VecAdd");
}

#[test]
fn a_family_is_the_kernel_inside_its_launchers() {
    for (name, expected) in [
        ("c::KernelFunctor<&void lib::device_kernel<lib::Gemm<int, 8, true> >(lib::Params), lib::Params>", "lib::Gemm"),
        ("void go<&void attend<64>(char const*), 16>(int)::{lambda(sycl::nd_item<3>)#1}", "attend"),
        ("void launch_all<64, &void attend<64>(char const*), 16>(int)::{lambda(sycl::nd_item<3>)#1}", "attend"),
        ("KernelLauncher<&scale(float*), float*>", "scale"),
        ("k::unaligned_wrapper_krn<k::sinh_kernel<float, (unsigned char)4> >", "k::sinh_kernel"),
        ("void For<2, advect(Grid&)::{lambda(int)#2}>(Box)::{lambda(sycl::id<1>)#1}", "advect"),
        ("main::{lambda(sycl::_V1::handler&)#1}::operator()(sycl::_V1::handler&) const::Foo", "Foo"),
        ("std::enable_if<(((1)>(0)))&&(((1)<(4))), bool>::type copy<float>(int)::{lambda()#1}", "copy"),
        ("(anonymous namespace)::Fill<int>", "Fill"),
        ("void lib::Kernel<lib::Conv<int, 8, true> >(lib::Conv<int, 8, true>::Params)", "lib::Conv"),
        ("void lib::Kernel2<lib::Conv<int, 8, true> >(lib::Conv<int, 8, true>::Params)", "lib::Conv"),
        // These arguments are data or a small part of the work.
        ("Activate<&float silu<float>(float const&), 4>", "Activate"),
        ("void launch_matmul<32, &dot(void const*)>(int)::{lambda()#1}", "launch_matmul"),
        ("Kernel<c10::Half>", "Kernel"),
        ("Kernel<Vector<float, 4> >", "Kernel"),
        ("void launch_add<std::tuple<int, int, int> >(int)::{lambda()#1}", "launch_add"),
        ("void kernel<Vector<float, 4> >(Vector<float, 4>*)", "kernel"),
        ("Reduce<float, SumFunctor>", "Reduce"),
    ] {
        assert_eq!(family(name), expected, "{name}");
    }
}

fn short<const N: usize>(names: [&str; N], width: usize) -> [String; N] {
    let short = ShortNames::of_names(names, width);
    names.map(|name| short.get(name).to_owned())
}

#[test]
fn a_name_loses_what_nobody_wrote() {
    for (name, expected) in [
        ("main::{lambda(sycl::_V1::handler&)#1}::operator()(sycl::_V1::handler&) const::Foo", "Foo"),
        ("void f<int>(int)::{lambda(handler&)#2}::operator()(handler&) const::Name", "f<int>::Name"),
        ("n::g(int)::{lambda(handler&)#2}::operator()(handler&) const::{lambda(id<1>)#1}", "n::g::{lambda#2}"),
        ("n::K<std::complex<float>, (n::Mode)2, 4ul>", "n::K<complex<float>, 2, 4>"),
        ("void scale<float>(float*, sycl::id<1>)", "scale<float>(float*, id<1>)"),
    ] {
        assert_eq!(short([name], 80), [expected]);
    }
}

#[test]
fn names_keep_what_tells_them_apart() {
    let gemm = |element: &str, tile: u32| {
        format!("a::Gemm<Shape<true>, Loop<Atom<{element}, float>, Layout<Tile<{tile}, 1, 1, 1, 1>>, {element}>, void>")
    };
    let names = [gemm("half", 64), gemm("half", 128), gemm("bf16", 64)];
    assert_eq!(
        short(names.each_ref().map(String::as_str), 24),
        ["Gemm<…64…half…>", "Gemm<…128…half…>", "Gemm<…64…bf16…>"]
    );
    assert_eq!(short(["library::buf::Copy<int>", "library::usm::Copy<int>"], 20), ["buf::Copy<int>", "usm::Copy<int>"]);
    let versions = ["lib::generation_xe2::AttentionKernel", "lib::generation_xe3::AttentionKernel"];
    assert_eq!(short(versions, 22), ["…_xe2::AttentionKernel", "…_xe3::AttentionKernel"]);
    let flagged = ["K<true, false, 128, 256, 1>", "K<false, true, 256, 128, 1>", "K<true, true, 128, 256, 1>"];
    assert_eq!(short(flagged, 12), ["K<T,F…>", "K<F,T…>", "K<T,T…>"]);
    let overloads = ["f(int)::{lambda()#1}", "f(char)::{lambda()#1}"];
    assert_eq!(short(overloads, 40), ["f::{lambda} (int) (2)", "f::{lambda} (char) (1)"]);
}

#[test]
fn an_id_follows_a_name_that_is_cut_or_ambiguous() {
    let (long, int, unsigned) = ("_ZTS1KIfffffffffffE", "_ZTS1NILi1EE", "_ZTS1NILj1EE");
    let short = ShortNames::of_kernels([long, int, unsigned, WRAPPER], 30);
    assert_eq!(short.get(long), format!("K<float, float…> [{}]", id(long)));
    assert!(short.get(int).ends_with(&format!("[{}]", id(int))));
    assert_eq!(short.get(WRAPPER), "VecAdd (range wrapper)");
}

proptest! {
    #[test]
    fn short_names_fit_and_differ(
        names in prop::collection::hash_set(r"(a|b|é|1|<|>|\(|\)|::|, | |&|\{lambda\(|#1\}|::\{lambda|\}){0,40}", 1..8),
        width in 24..60usize,
    ) {
        let short = ShortNames::of_kernels(names.iter().map(String::as_str), width);
        let shown: std::collections::HashSet<&str> = names.iter().map(|name| short.get(name)).collect();
        prop_assert_eq!(shown.len(), names.len());
        prop_assert!(shown.iter().all(|text| text.chars().count() <= width));
        for name in &names {
            family(name);
            prop_assert!(shorten(name, width - 23).chars().count() <= width - 23);
        }
    }
}
