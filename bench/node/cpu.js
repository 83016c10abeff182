// Loaded by --require: prints the line of CPU time that bench/sampler/pairs.bash reads.
'use strict';
process.on('exit', () => {
  const { user, system } = process.cpuUsage();
  console.log('CPU', (user + system) / 1e6);
});
