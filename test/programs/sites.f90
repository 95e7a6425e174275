! Holds 16 MiB in a module's array, 12 in a COMMON block, and 24 in a tenth of an allocated array.
module fields
    implicit none
    real(8) :: pressure(2*1024*1024)
    real(8), allocatable :: velocity(:)
contains
    subroutine make_velocity()
        allocate (velocity(30*1024*1024))
        velocity(1:3*1024*1024) = 1
    end subroutine
end module

program sites
    use fields
    implicit none
    real(8) :: scratch(3*512*1024)
    common/workspace/scratch

    pressure = 1
    scratch = 1
    call make_velocity()
    call memprofile_mark("full")
end program
