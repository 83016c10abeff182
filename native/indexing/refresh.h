/* Keeping the supplements in step with the loaded modules. Not signal-safe. */
#ifndef SWV_NATIVE_INDEXING_REFRESH_H
#define SWV_NATIVE_INDEXING_REFRESH_H

/*
 * As swv_modules_index, for a caller that the loader is running. It opens files among the host's
 * descriptors, as the loader has just done. Only the copy that owns the walk may call it.
 */
void swvi_modules_index_while_loading(void);

#endif
