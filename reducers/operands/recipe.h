/*
 * A recipe says what a kernel does with each of its parameters, in one word for each.
 *
 *   _      a value that says nothing of memory; _8 is eight of them, and ... is all that are left
 *   N      an integer, which the capital then stands for; a repeated capital must repeat its value
 *   =1     an integer or pointer that must have this value
 *   -      an array that is not used
 *   r w u  an array of which every element is read, written or updated
 *   s p    an array of which only some elements are read, or only part is updated
 *   v      an array that is read through windows, which may or may not cover it
 *   t      scratch space
 *
 * The extent of a pointer's array follows in brackets, as a product of capitals and of the grid's
 * x and y, perhaps over another: w(NHW/PQ). Strided axes are count:stride, with commas between.
 * (*) is the whole of a tensor that the operator made. Without brackets, a pointer is only
 * located; an accessor brings its own extent. Null pointers are left out.
 *
 * Windows are R by S, with strides U and V, padding A and B and dilation D and E. There are P by Q
 * of them on an H by W image.
 */
#ifndef GUARD_RECIPE_H
#define GUARD_RECIPE_H

#include "reducers/operands/footprint.h"

struct recipe {
    const char *name_start;
    const char *words;
};

/* The first recipe for a kernel of this name, or NULL. */
const struct recipe *recipe_for(const struct kernel *kernel);

/* Tries each recipe for the kernel's name. */
bool decode_by_recipe(struct op *op, const struct launch *launch);

/* False when the parameters are not as the words have them; the op may then hold some accesses. */
bool recipe_apply(struct op *op, const struct launch *launch, const char *words);

#endif
