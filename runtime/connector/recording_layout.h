// The numbers of the layout that recording.h describes, for the code that writes it and the code that reads it.
#ifndef WEIR_CONNECTOR_RECORDING_LAYOUT_H
#define WEIR_CONNECTOR_RECORDING_LAYOUT_H

enum {
  VERSION = 1,
  MAGIC_BYTES = 8,
  HEADER_BYTES = MAGIC_BYTES + 4,
  FLIPPED_SIZE_AT = 4,
  CHECKSUM_AT = 8,
  BODY_AT = 12,
};

#endif
