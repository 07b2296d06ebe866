// What the server asks of tcmalloc, for the builds in which a sanitizer does the allocating.
#include "gperftools/malloc_extension_c.h"

int MallocExtension_GetNumericProperty(const char* /*property*/, size_t* /*value*/) { return 0; }
int MallocExtension_SetNumericProperty(const char* /*property*/, size_t /*value*/) { return 0; }
void MallocExtension_ReleaseToSystem(size_t /*num_bytes*/) {}
