! Sets a mark, writes 32 MiB, and sets another whose name is padded with blanks.
program marks
    implicit none
    character(len=40) :: padded = "after"
    integer(kind=1), allocatable, volatile :: block(:)

    call memprofile_mark("before")
    allocate (block(32*1024*1024))
    block = 1
    call memprofile_mark(padded)
end program
