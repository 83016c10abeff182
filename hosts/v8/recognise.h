#ifndef SWV_HOSTS_V8_RECOGNISE_H
#define SWV_HOSTS_V8_RECOGNISE_H

/*
 * v8::V8::GetVersion, which is part of V8's API. The host has no `recognise` of its own: a binary
 * that exports this holds V8.
 */
#define V8_LANDMARK "_ZN2v82V810GetVersionEv"

#define V8_HOST_NAME "JavaScript (V8)"

#endif
