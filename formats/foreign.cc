#include "formats/foreign.h"

#include <algorithm>
#include <array>

#include "formats/reading.h"

namespace linalgd::formats {
namespace {

using namespace std::string_view_literals;

struct Foreign {
  const char* what;
  const char* remedy;
};

constexpr Foreign kMatlab{
    "a MATLAB file",
    "convert it with numpy.save('A.npy', scipy.io.loadmat(FILE)['A']), or use "
    "writematrix(A, 'A.csv') in MATLAB"};
constexpr Foreign kHdf5{"an HDF5 file, as MATLAB 7.3 and netCDF-4 files are too",
                        "convert it with numpy.save('A.npy', h5py.File(FILE)['A'])"};
constexpr Foreign kNetCdf{
    "a netCDF file",
    "convert it with numpy.save('A.npy', scipy.io.netcdf_file(FILE).variables['A'].data)"};
constexpr Foreign kParquet{"a Parquet file",
                           "convert it with numpy.save('A.npy', pandas.read_parquet(FILE))"};
constexpr Foreign kArrow{"an Arrow or Feather file",
                         "convert it with numpy.save('A.npy', pandas.read_feather(FILE))"};
constexpr Foreign kWorkbook{"a workbook", "save the sheet as CSV UTF-8"};
constexpr Foreign kOctave{"in Octave's own format",
                          "write each matrix in Octave with dlmwrite('A.csv', full(A), "
                          "'precision', 17)"};
constexpr Foreign kRData{"in R's own format", "write the matrix in R with write.csv(A, 'A.csv')"};
constexpr Foreign kPickle{"a Python pickle", "save the array with numpy.save"};
constexpr Foreign kTorch{"a PyTorch file", "save the tensors with safetensors.torch.save_file"};
constexpr Foreign kHarwell{"a Harwell-Boeing or Rutherford-Boeing file",
                           "convert it with scipy.io.mmwrite('A.mtx', scipy.io.hb_read(FILE))"};
constexpr Foreign kUtf16{"UTF-16 text", "save it as CSV UTF-8"};

struct Signature {
  std::string_view bytes;
  Foreign format;
  size_t offset = 0;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"MATLAB 5.0 MAT-file", kMatlab},
    {"MATLAB 7.3 MAT-file", kHdf5},
    {"\x89HDF\r\n", kHdf5},
    {"CDF\x01", kNetCdf},
    {"CDF\x02", kNetCdf},
    {"PAR1\x15", kParquet},
    {"ARROW1\0"sv, kArrow},
    {"\xD0\xCF\x11\xE0", kWorkbook},
    {"Octave-1-", kOctave},
    {"X\n\0\0"sv, kRData},
    {"RDX2\n", kRData},
    {"RDX3\n", kRData},
    {"\x80\x02", kPickle},
    {"\x80\x03", kPickle},
    {"\x80\x04\x95", kPickle},
    {"\x80\x05\x95", kPickle},
    {"\xFF\xFE", kUtf16},
    {"\xFE\xFF", kUtf16},
    {"ustar\0"sv, {"a tar archive", "unpack it with tar -xf"}, 257},
    {"ustar  \0"sv, {"a tar archive", "unpack it with tar -xf"}, 257},
    {"1AY&SY", {"compressed with bzip2", "pipe it through bzip2 -dc"}, 4},
    {"\xFD\x37zXZ", {"compressed with xz", "pipe it through xz -dc"}},
    {"\x28\xB5\x2F\xFD", {"compressed with Zstandard", "pipe it through zstd -dc"}},
    {"\x1F\x8B\x08", {"compressed with gzip twice", "pipe it through gzip -dc"}},
});

[[noreturn]] void RefuseAs(const Foreign& format) {
  Refuse(Reason::kBadRequest, "it is ", format.what, ", which linalgd does not read; ",
         format.remedy);
}

bool Holds(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

void RefuseIfForeign(std::string_view head, std::string_view extension) {
  for (const auto& [bytes, format, offset] : kSignatures) {
    if (head.substr(std::min(offset, head.size())).starts_with(bytes)) RefuseAs(format);
  }
  // These have no signature. Text is often named .mat too.
  if (extension == ".mat" && Holds(head, "\0"sv)) RefuseAs(kMatlab);
  for (const std::string_view harwell : {".hb", ".rb", ".rsa", ".rua"}) {
    if (extension == harwell) RefuseAs(kHarwell);
  }
}

void RefuseForeignZip(const std::vector<std::string>& members) {
  if (members.empty()) Refuse(Reason::kBadRequest, "it holds no arrays");
  for (const std::string& member : members) {
    if (member.starts_with("xl/") || member == "content.xml") RefuseAs(kWorkbook);
    if (member.ends_with("/data.pkl")) RefuseAs(kTorch);
  }
  RefuseAs({"a zip archive with no .npy files", "unpack it with unzip"});
}

void RefuseIfForeignText(std::string_view text) {
  if (Holds(text, "\0"sv)) {
    Refuse(Reason::kBadRequest,
           "it has NUL bytes, so it is not UTF-8 text; expected that, .npy, .npz, safetensors, or "
           "a file whose name ends in .fvecs, .ivecs or .bvecs");
  }
  // Octave says in comments what the numbers mean. One dense real matrix is a table all the same.
  constexpr std::string_view kType = "\n# type: ";
  const size_t first = text.find(kType);
  if (first == std::string_view::npos || !Holds(text.substr(0, first), "# name: ")) return;
  const std::string_view rest = text.substr(first + kType.size());
  const std::string_view type = rest.substr(0, rest.find_first_of("\r\n"));
  const bool is_table =
      type == "scalar" || type == "float scalar" ||
      ((type == "matrix" || type == "float matrix") && !Holds(rest, "\n# ndims:"));
  if (!is_table || Holds(rest, kType)) RefuseAs(kOctave);
}

}  // namespace linalgd::formats
