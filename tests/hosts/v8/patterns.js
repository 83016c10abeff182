// Spends time in a short regular expression, and in two long ones that begin alike.
'use strict';
const text = 'ab'.repeat(20000), start = `(?:${'é'.repeat(150)})?`;
for (const source of ['(a|b){9}c', `${start}(a|b){9}d`, `${start}(a|b){9}e`]) {
  const pattern = new RegExp(source), until = process.cpuUsage().user + 40e3;
  while (process.cpuUsage().user < until) pattern.test(text);
}
console.log('ok');
