// A server's description of itself. Plain values.
#pragma once

#include <cstdint>
#include <map>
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

struct OperationInfo {
  std::string name;
  std::string summary;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;  // One named as a flag is made only when that is set.
  std::vector<AttributeInfo> attributes;
  std::vector<DeviceSupport> support;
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
