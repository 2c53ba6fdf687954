cpu = host_machine.cpu_family()
sources += files(cpu / 'call.c', cpu / 'regs.c')

# Zydis 4.0.0 has no pkg-config file, and only version 4 has this header.
zydis = cc.find_library('Zydis', has_headers: 'Zydis/Disassembler.h', required: get_option('zydis'))
if zydis.found()
  libraries += zydis
  sources += files('x86_64/insn.c')
else
  missing += 'Zydis'
  sources += files('insn_none.c')
endif
