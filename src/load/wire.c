#include "load/wire.h"

_Noreturn static void fail_damaged(const struct wire *wire)
{
    const struct wire_source *source = wire->source;
    bool at_end = wire->rest.at + wire->rest.size == source->file.at + source->file.size;
    fail(source->fault, IN_FILE(source->path), "this ONNX file is %s (at byte %zu of %zu); download or export it again",
         at_end ? "truncated or damaged" : "damaged", (size_t)(wire->rest.at - source->file.at), source->file.size);
}

static struct bytes take_bytes(struct wire *wire, uint64_t count)
{
    if (count > wire->rest.size)
        fail_damaged(wire);
    struct bytes taken = {wire->rest.at, count};
    wire->rest = (struct bytes){wire->rest.at + count, wire->rest.size - count};
    return taken;
}

static uint64_t take_varint(struct wire *wire)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        unsigned char byte = *take_bytes(wire, 1).at;
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    fail_damaged(wire);
}

static uint64_t take_fixed(struct wire *wire, int width)
{
    const unsigned char *bytes = take_bytes(wire, (uint64_t)width).at;
    uint64_t value = 0;
    while (width--)
        value = value << 8 | bytes[width];
    return value;
}

bool wire_next(struct wire *wire)
{
    if (!wire->rest.size)
        return false;
    uint64_t tag = take_varint(wire);
    wire->number = tag >> 3;
    wire->type = tag & 7;
    wire->integer = 0;
    wire->bytes = (struct bytes){wire->rest.at, 0};
    if (wire->type == WIRE_VARINT && wire->number)
        wire->integer = (int64_t)take_varint(wire);
    else if (wire->type == WIRE_FIXED64 || wire->type == WIRE_FIXED32)
        wire->integer = (int64_t)take_fixed(wire, wire->type == WIRE_FIXED64 ? 8 : 4);
    else if (wire->type == WIRE_BYTES)
        wire->bytes = take_bytes(wire, take_varint(wire));
    else
        fail_damaged(wire);
    return true;
}

struct wire wire_find(const struct wire_source *source, struct bytes message, uint64_t number)
{
    struct wire found = wire_open(source, message);
    for (struct wire wire = found; wire_next(&wire);)
        if (wire.number == number)
            found = wire;
    return found;
}

void wire_append(const struct wire *field, int width, struct arena *arena, cell_array *values)
{
    if (field->type != WIRE_BYTES)
        PUSH(arena, *values, field->integer);
    for (struct wire packed = wire_open(field->source, field->bytes); packed.rest.size;)
        PUSH(arena, *values, (int64_t)(width ? take_fixed(&packed, width) : take_varint(&packed)));
}
