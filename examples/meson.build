if host_machine.cpu_family() == 'x86_64'
  executable('forth', 'forth.c', dependencies: libjitsight_dependency)
endif
