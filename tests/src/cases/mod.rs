//! The tests that every rig runs. Many are kinds of fault that other GPU allocators have had.

pub mod adaptors;
pub mod calls;
pub mod elastic;
pub mod holding;
pub mod host;
pub mod limits;
pub mod lived;
pub mod pressure;
pub mod races;
pub mod scratch;
pub mod warps;

/// Declares every case as a test on a rig.
#[macro_export]
macro_rules! cases {
    ($rig:ty) => {
        $crate::cases!($rig, races:
            a_freed_block_keeps_no_late_write
            a_freed_extent_keeps_no_late_write
            pages_that_change_class_never_share_a_slot
            blocks_pass_between_threads_in_one_kernel
            streams_and_host_threads_share_a_heap
        );
        $crate::cases!($rig, warps:
            divergent_lanes_on_two_heaps_get_their_own_blocks
            lanes_that_drift_apart_in_a_loop_keep_to_their_groups
            lanes_allocate_while_others_wait_at_a_barrier
            blocks_of_threads_may_have_any_shape
        );
        $crate::cases!($rig, limits:
            dirty_memory_does_not_look_used
            the_last_page_of_any_heap_is_in_bounds_and_reachable
            sizes_and_offsets_are_not_cut_to_32_bits
            tiny_heaps_refuse_or_work
            every_size_is_aligned_on_every_page_size
            a_call_may_ask_for_a_larger_alignment
            slabs_have_exactly_their_slots_around_word_boundaries
            a_reset_frees_everything
        );
        $crate::cases!($rig, pressure:
            a_nearly_full_heap_keeps_serving
            a_crowd_that_leaves_empty_pages_gets_slots
            a_crowd_that_wants_more_than_is_left_comes_to_an_end
            as_many_requests_as_counted_succeed_at_once
            many_large_blocks_succeed_at_once
        );
        $crate::cases!($rig, lived:
            holes_between_blocks_serve_another_size
            a_few_survivors_of_each_phase_leave_room_for_the_next
            a_wave_of_mixed_sizes_is_served_again_and_again
            an_emptied_heap_serves_what_a_new_one_served
            steady_churn_of_mixed_sizes_is_never_refused
            large_blocks_of_mixed_sizes_fill_the_heap
            a_shrunk_block_gives_its_memory_back
            a_block_grows_into_the_free_memory_behind_it
            a_few_small_blocks_do_not_cost_a_large_one_its_room
            long_churn_of_small_blocks_leaves_room_for_large_ones
        );
        $crate::cases!($rig, calls:
            zeroed_reallocated_pitched_and_shared_blocks_work
            lanes_zero_and_copy_each_others_long_blocks
            a_refused_reallocation_leaves_the_block_intact
        );
        $crate::cases!($rig, host:
            a_resize_starts_afresh_from_any_size
            a_heap_grows_and_shrinks_around_its_blocks
            a_heap_of_the_required_size_serves_its_blocks
            the_host_learns_of_every_refusal_once
            the_high_water_mark_is_the_most_that_was_live_at_once
            a_mirror_shows_what_kernels_wrote_and_restores_it
            kernels_free_what_the_host_built_in_a_mirror
        );
        $crate::cases!($rig, elastic:
            a_new_elastic_heap_is_small_and_one_kernel_makes_it_large
            a_heap_grows_under_kernels_in_two_streams_that_also_free
            a_spike_with_one_survivor_is_given_back_and_can_come_again
            survivors_do_not_make_an_elastic_heap_grow_without_end
            at_its_limit_an_elastic_heap_refuses_and_says_so
            the_last_block_grows_in_place_as_far_as_in_a_fixed_heap
            many_blocks_that_double_at_once_make_the_heap_grow
            a_block_that_cannot_grow_on_a_full_device_keeps_its_size
            on_a_full_device_an_elastic_heap_takes_what_is_left_and_later_more
            an_elastic_heap_that_cannot_grow_grants_what_it_counts
            an_elastic_heap_can_be_sized_by_hand_too
            what_grow_to_adds_is_available_at_once_also_between_survivors
            a_silent_host_costs_one_deadline
            without_its_thread_an_elastic_heap_refuses_at_once
            adaptors_do_not_notice_growth
            a_mirror_restores_an_elastic_heap_that_has_changed_shape
            the_metadata_of_a_heap_with_a_maximum_grows_with_it
        );
        $crate::cases!($rig, holding:
            a_request_that_the_device_has_no_room_for_takes_nothing
            after_a_trim_a_heap_grows_by_about_the_request
            the_limit_counts_memory_and_not_addresses
            memory_in_the_spare_addresses_goes_when_the_host_reshapes_the_heap
            a_block_grows_in_place_into_a_hole
            vectors_that_double_keep_a_heap_within_its_bound
            a_buffer_that_is_replaced_by_longer_ones_keeps_a_heap_within_its_bound
            a_huge_block_beside_many_small_ones_takes_only_its_own_memory
        );
        $crate::cases!($rig, scratch:
            blocks_from_scratch_pass_between_threads_and_kernels
            survivors_of_scratch_leave_the_heap_its_room
            scratch_is_given_back_for_requests_that_need_its_room
        );
        $crate::cases!($rig, adaptors:
            each_planted_fault_is_reported_and_harms_nothing
            every_write_through_a_pointer_kept_across_growth_is_found
            foreign_memory_is_read_freely_and_never_freed
            a_checked_heap_under_pressure_reports_nothing
            calls_are_counted_and_failures_injected
        );
    };
    ($rig:ty, $group:ident: $($case:ident)*) => {$(
        #[test]
        fn $case() {
            $crate::within(120, $crate::cases::$group::$case::<$rig>);
        }
    )*};
}
