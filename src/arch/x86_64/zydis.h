#pragma once

#include <Zydis/Zydis.h>

#include "arch/insn.h"

static inline ZydisDecoder zydis_decoder(void)
{
	ZydisDecoder decoder;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return decoder;
}

enum insn_flow zydis_flow(const ZydisDecodedInstruction *decoded);
