// A server's description of itself. Plain values.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "job.h"

namespace linalgd {

struct DeviceInfo {
  std::string name;
  std::string description;
  int streams = 0;
  bool up = false;
};

struct AttributeInfo {
  std::string name;
  AttributeValue default_value;  // Gives the type even if the attribute is required.
  bool required = false;         // It has no fixed default. The summary says if it may be left out.
  std::vector<std::string> choices;  // For text, every value allowed.
};

struct DeviceSupport {
  std::string device;
  std::vector<DType> dtypes;  // Of the operation's first input.
};

// What rank an input has, for clients whose data does not say: one row of text may be a vector or a
// matrix. The numbers are those of the wire's InputRank.
enum class InputRank : uint8_t {
  kAny,
  kMatrix,
  kSame,       // It has the rank of the other inputs.
  kBroadcast,  // It is aligned with the other inputs on the right, as in NumPy.
};

// An output that is not made when an attribute has a certain value.
struct Omission {
  std::string output;
  std::string attribute;
  AttributeValue value;
};

struct OperationInfo {
  // Whether a step with these attributes, or the defaults of those that it lacks, has the output.
  bool Makes(const std::string& output, const Attributes& given) const;

  std::string name;
  std::string summary;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;  // One named as a flag is made only when that is set.
  std::vector<AttributeInfo> attributes;
  std::vector<DeviceSupport> support;
  std::vector<InputRank> input_ranks;  // One for each input, or none if any rank will do.
  std::optional<int> min_inputs;       // Set if the later inputs may be left out.
  bool variadic = false;               // The last input may be repeated.
  std::vector<Omission> omissions;
};

struct ServerInfo {
  std::string version;
  std::string instance_id;
  std::vector<DeviceInfo> devices;
  std::string cpu_target;
  std::map<std::string, int64_t> limits;
  std::vector<OperationInfo> operations;
};

}  // namespace linalgd
