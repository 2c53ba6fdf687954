export function mix(sum: number, next: number): number {
  return (Math.imul(Math.imul(sum, sum), 31) + next) | 0;
}

/** Uses 20 ms of CPU time. */
export function spin(): number {
  const used = () => { const { user, system } = process.cpuUsage(); return user + system; };
  let sum = 0;
  for (const end = used() + 20000; used() < end;) for (let i = 0; i < 20000; i++) sum = mix(mix(sum, i), i);
  return sum;
}
