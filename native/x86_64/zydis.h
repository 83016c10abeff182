/* What is used of Zydis. It is filled in before swvi_decoder_loaded is set. */
#ifndef SWV_NATIVE_X86_64_ZYDIS_H
#define SWV_NATIVE_X86_64_ZYDIS_H

#include <Zydis/Zydis.h>

extern struct swvi_zydis {
    ZydisDecoder decoder;
    __typeof__(ZydisDecoderDecodeInstruction) *decode_instruction;
    __typeof__(ZydisDecoderDecodeOperands) *decode_operands;
} swvi_zydis;

#endif
