sources += files(host_machine.cpu_family() / 'regs.c')
