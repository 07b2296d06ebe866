// The fuzzers' quick form: each seed, seeded mutations of the seeds, and every input that once
// found a fault.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "tests/fuzz/targets.h"

int main() {
  constexpr int kMutations = 3000;
  std::mt19937 random(1);
  for (const auto& target : linalgd::test::FuzzTargets()) {
    std::vector<std::string> seeds = target.seeds();
    for (const auto& file : std::filesystem::directory_iterator(LINALGD_FINDINGS)) {
      if (!file.path().filename().string().starts_with(target.name)) continue;
      std::ifstream in(file.path(), std::ios::binary);
      seeds.emplace_back(std::istreambuf_iterator<char>(in), std::istreambuf_iterator<char>());
    }
    for (const std::string& seed : seeds) target.run(seed);
    for (int i = 0; i < kMutations; ++i) {
      std::string input = seeds[random() % seeds.size()];
      const size_t at = random() % input.size();
      if (i % 8 == 0) {
        input.erase(at, random() % 4);
      } else {
        input[at] = static_cast<char>(input[at] ^ 1 << random() % 8);
      }
      target.run(input);
    }
    std::cout << target.name << ": " << seeds.size() << " seeds, " << kMutations << " mutations\n";
  }
}
