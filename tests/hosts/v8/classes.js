// Spends time in methods whose classes only the text can name. 𝒳 takes two units of UTF-16.
'use strict';
function spin() {
  const until = process.cpuUsage().user + 40e3;
  while (process.cpuUsage().user < until) JSON.stringify(process.versions);
}
class Row {
  toJSON() { spin(); }
  static of() { spin(); }
  get size() { spin(); }
  plain() { ({ helper() { spin(); } }).helper(); }
}
class A { same() { spin(); } } class B { same() { spin(); } }

JSON.stringify(new Row());
Row.of();
new Row().size;
new Row().plain();
new A().same();
new B().same();
console.log('ok');
