#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "capture/fleet/cgroups.h"
#include "metrics/duration_buckets.h"
#include "metrics/otlp/settings.h"

namespace infertrace {
namespace {

std::string id() {
  return "0123456789ab" + std::string(52, 'f');
}

TEST(CgroupLabels, EachContainerRuntimeGivesItsContainerAndPod) {
  const std::string uid = "5f0e7a52-3c1d-4b7e-9a10-0c2f6f1d8e44";
  const std::string slice =
      "/kubepods.slice/kubepods-burstable.slice/"
      "kubepods-burstable-pod5f0e7a52_3c1d_4b7e_9a10_0c2f6f1d8e44.slice";
  const std::vector<std::string> in_pods = {
      slice + "/cri-containerd-" + id() + ".scope",
      slice + "/crio-" + id() + ".scope/container",
      slice + "/docker-" + id() + ".scope",
      "/kubepods/besteffort/pod" + uid + "/" + id(),
      "/../../pod" + uid + "/crio-" + id(),
      "/system.slice/containerd.service/"
      "kubepods-pod5f0e7a52_3c1d_4b7e_9a10_0c2f6f1d8e44.slice:cri-containerd:" +
          id()};
  for (const std::string prefix : {"0::", "0::/\n4:cpu,cpuacct:", "1:name=systemd:"}) {
    for (const std::string& path : in_pods) {
      EXPECT_EQ(labels_in(prefix + path + '\n'), (Labels{{"container", "0123456789ab"}, {"pod_uid", uid}}))
          << path;
    }
    for (const std::string& path :
         {"/docker/" + id(), "/system.slice/docker-" + id() + ".scope/system.slice/inner.service"}) {
      EXPECT_EQ(labels_in(prefix + path), (Labels{{"container", "0123456789ab"}})) << path;
    }
  }
}

TEST(CgroupLabels, TheInnermostUnitCounts) {
  EXPECT_EQ(labels_in("0::/user.slice/user@1000.service/app.slice/podcast.service/worker\n"),
            (Labels{{"unit", "podcast.service"}}));
  EXPECT_EQ(labels_in("0::/\nrubbish\n"), Labels());
}

TEST(DurationBuckets, EachValueIsInTheBucketThatItsBoundsName) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat
  for (const double widest : {0.1, 3.0, 28.0}) {
    DurationBuckets buckets;
    std::vector<double> seconds;
    for (int count = 0; count < 2000; ++count) {
      const auto duration_ns =
          static_cast<std::int64_t>(1000 * std::exp(std::uniform_real_distribution(0.0, widest)(random)));
      buckets.add(duration_ns);
      seconds.push_back(static_cast<double>(duration_ns) / 1e9);
    }
    const auto up_to = [&](double bound) {
      return std::ranges::count_if(seconds, [&](double each) { return each <= bound; });
    };
    ASSERT_LE(buckets.exponential().size(), 160);
    for (std::int64_t index = buckets.offset(), so_far = 0;
         const std::uint64_t count : buckets.exponential()) {
      so_far += static_cast<std::int64_t>(count);
      EXPECT_EQ(so_far, up_to(std::exp2(std::ldexp(++index, -buckets.scale()))));
    }
    for (std::int64_t index = 0, so_far = 0; const std::int64_t bound_ns : DurationBuckets::bounds_ns()) {
      so_far += static_cast<std::int64_t>(buckets.bounded().at(index++));
      EXPECT_EQ(so_far, up_to(static_cast<double>(bound_ns) / 1e9));
    }
  }
}

Result<OtlpSettings> settings_of(const std::string& url, Labels variables) {
  return read_otlp_settings(url, [&](const std::string& name) { return variables[name]; });
}

TEST(OtlpSettings, ASignalsOwnVariableOutranksTheCommonOneAndTheOptionBoth) {
  const Labels variables = {{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://a:1/base/"},
                            {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://b/spans"}};
  EXPECT_EQ(settings_of("", variables)->metrics.value_or(Endpoint()).url, "http://a:1/base/v1/metrics");
  EXPECT_EQ(settings_of("", variables)->traces.value_or(Endpoint()).url, "http://b/spans");
  EXPECT_EQ(settings_of("https://me:secret@c", variables)->traces.value_or(Endpoint()).shown_url(),
            "https://c/v1/traces");
  EXPECT_FALSE(settings_of("http://c", {{"OTEL_TRACES_EXPORTER", "none"}})->traces);
  EXPECT_FALSE(settings_of("http://c", {{"OTEL_SDK_DISABLED", "TRUE"}})->metrics);
}

TEST(OtlpSettings, AWrongVariableIsNamedAndASecretIsNotShown) {
  const Labels wrong = {{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
                        {"OTEL_EXPORTER_OTLP_HEADERS", "key=secret%0D%0Aother: 1"},
                        {"OTEL_METRIC_EXPORT_INTERVAL", "5s"},
                        {"OTEL_EXPORTER_OTLP_CERTIFICATE", "/no/such.pem"},
                        {"OTEL_TRACES_SAMPLER", "xray"}};
  for (const auto& [name, value] : wrong) {
    const auto settings = settings_of("http://c", {{name, value}});
    ASSERT_FALSE(settings) << name;
    EXPECT_THAT(settings.error().message,
                testing::AllOf(testing::HasSubstr(name), testing::Not(testing::HasSubstr("secret"))));
  }
}

}  // namespace
}  // namespace infertrace
