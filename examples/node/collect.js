// V8 collects old objects only as the heap grows, so a process that is losing
// users keeps their memory. Load this before the application to collect anyway:
//
//   node --expose-gc --require ./collect.js server.js
//
// Each collection is a pause, so lengthen the interval for a large heap.
setInterval(gc, 5000).unref();
