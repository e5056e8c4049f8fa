// COUNT kernels, each of which depends on STEP.
#include <sycl/sycl.hpp>
#include <utility>

template <int N> class K;

template <int... N> void launch_each(sycl::handler &h, int *data, std::integer_sequence<int, N...>) {
  int launched[] = {(h.single_task<K<N>>([data] { data[N] += STEP; }), 0)...};
}

void launch(sycl::handler &h, int *data) { launch_each(h, data, std::make_integer_sequence<int, COUNT>()); }
