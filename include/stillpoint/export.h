/* Marks the names that libstillpoint exports. */
#ifndef STILLPOINT_EXPORT_H
#define STILLPOINT_EXPORT_H

#define STILLPOINT_API __attribute__((visibility("default")))

#endif
