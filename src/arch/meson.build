cpu = host_machine.cpu_family()
sources += files(cpu / 'patterns.c', cpu / 'regs.c', cpu / 'relocation.c', cpu / 'ticks.c', cpu / 'tracee.c')
sources += files(cpu / 'emulate.c', 'emulator.c', 'frame_rule.c')

# A recording may come from another CPU, so every host gets every decoder.
sources += files('aarch64/decode.c', 'aarch64/insn.c', 'x86_64/decode.c', 'x86_64/insn.c', 'disasm.c', 'insn.c')

# The libraries only print instructions. Zydis 4.0.0 has no pkg-config file, and only version 4 has
# this header.
zydis = cc.find_library('Zydis', has_headers: 'Zydis/Disassembler.h', required: get_option('zydis'))
if zydis.found()
  libraries += zydis
  sources += files('disasm_zydis.c')
else
  missing += 'Zydis'
endif

capstone = dependency('capstone', version: ['>= 4', '< 6'], include_type: 'system', required: get_option('capstone'))
if capstone.found()
  libraries += capstone
  sources += files('disasm_capstone.c')
else
  missing += 'Capstone'
endif
config.set('DISASM_CREATE_AARCH64', capstone.found() ? 'capstone_disassembler_create' : 'NULL')
config.set('DISASM_STAND_IN_X86_64', capstone.found() ? 'capstone_x86_disassembler_create' : 'NULL')
config.set('DISASM_CREATE_X86_64', zydis.found() ? 'zydis_disassembler_create' : 'DISASM_STAND_IN_X86_64')
