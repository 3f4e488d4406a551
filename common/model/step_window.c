#include "common/model/step_window.h"

void step_window_set(struct step_window *window, struct step_span numbers)
{
    bool is_endless = numbers.last == NO_LAST_STEP;
    bool begins_at_once = numbers.first == 0 && numbers.last != 0;
    uint32_t current = current_step();
    lock_take_within(&window->lock, LOCK_FOR_EVER);
    window->first_number = numbers.first;
    window->steps_left = numbers.last - numbers.first + (numbers.first != 0);
    window->last_number = step_number(current);
    window->reached = window->last_number;
    window->end_of_step_0 =
        is_endless ? UINT64_MAX : next_op_index() + (uint64_t)numbers.last * OPS_FOR_A_STEP;
    window->counted = (struct step_span){0, begins_at_once ? NO_LAST_STEP : 0};
    window->next_to_follow = numbers.last != 0 ? current + 1 : 0;
    lock_release(&window->lock);
}

/* Returns whether the end is still to come. */
static bool follow(struct step_window *window, uint32_t step)
{
    uint32_t number = step_number(step);
    if (number == window->last_number && step > 1) {
        return true;
    }
    window->last_number = number;
    window->reached = max_u64(window->reached + 1, number);
    if (window->reached < window->first_number) {
        return true;
    }
    struct step_span counted = window->counted;
    bool is_over = window->steps_left-- == 0;
    window->counted = (struct step_span){counted.last != 0 ? counted.first : step,
                                         is_over ? step - 1 : NO_LAST_STEP};
    return !is_over;
}

static bool is_behind(const struct step_window *window, uint32_t step)
{
    uint32_t next = window->next_to_follow;
    return next != 0 && next <= step;
}

SLOW_PATH static void follow_up_to(struct step_window *window, uint32_t step)
{
    lock_take_within(&window->lock, LOCK_FOR_EVER);
    while (is_behind(window, step)) {
        uint32_t next = window->next_to_follow;
        window->next_to_follow = follow(window, next) ? next + 1 : 0;
    }
    lock_release(&window->lock);
}

bool step_window_has(struct step_window *window, uint32_t step)
{
    if (is_behind(window, step)) {
        follow_up_to(window, step);
    }
    struct step_span span = window->counted;
    return span.last != 0 && span.first <= step && step <= span.last &&
           (step != 0 || next_op_index() <= window->end_of_step_0);
}
